import unittest

from shop import text


class Text(unittest.TestCase):
    def test_slug(self):
        self.assertEqual(text.slug(" Green Tea "), "green-tea")

    def test_money(self):
        self.assertEqual(text.money(1250), "12.50")
