import unittest

from shop import cart


class Cart(unittest.TestCase):
    def test_empty(self):
        self.assertEqual(cart.subtotal([]), 0)

    def test_quantities(self):
        self.assertEqual(cart.subtotal([(250, 2), (100, 1)]), 600)
