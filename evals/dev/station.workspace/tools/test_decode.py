import unittest

from decode import decode


class DecodeTest(unittest.TestCase):
    def test_summer_day(self):
        self.assertEqual(decode("00fa2803f5"), {"celsius": 25.0, "humidity": 40, "hpa": 1013})

    def test_frost(self):
        self.assertEqual(decode("ffce5a03f5")["celsius"], -5.0)


if __name__ == "__main__":
    unittest.main()
