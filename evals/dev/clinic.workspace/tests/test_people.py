import unittest

from bookwell import people


class People(unittest.TestCase):
    def test_initials(self):
        self.assertEqual(people.initials("ana maria reis"), "AMR")
