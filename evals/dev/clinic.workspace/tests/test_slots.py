import unittest

from bookwell import slots


class Slots(unittest.TestCase):
    def test_visits_at_the_same_time_overlap(self):
        self.assertTrue(slots.overlaps((540, 560), (550, 570)))

    def test_back_to_back_visits_do_not_overlap(self):
        self.assertFalse(slots.overlaps((540, 560), (560, 580)))

    def test_starts(self):
        self.assertEqual(slots.starts(540, 600, 20), [540, 560, 580])
