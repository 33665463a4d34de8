import unittest

from levelling import level_for


class Levelling(unittest.TestCase):
    def test_a_new_hero(self):
        self.assertEqual(level_for(0), 1)

    def test_part_way(self):
        self.assertEqual(level_for(450), 3)

    def test_just_enough(self):
        self.assertEqual(level_for(100), 2)


if __name__ == "__main__":
    unittest.main()
