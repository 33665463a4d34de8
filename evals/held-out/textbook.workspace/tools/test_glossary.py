import unittest

from glossary import parse, render


class Glossary(unittest.TestCase):
    def test_comments_are_skipped(self):
        self.assertEqual(parse("# note\ntor: a rock tower"), [("tor", "a rock tower")])

    def test_a_definition_may_hold_a_colon(self):
        self.assertEqual(parse("grade: a slope, such as 1:50"), [("grade", "a slope, such as 1:50")])

    def test_dictionary_order(self):
        self.assertEqual(
            render("tor: a\nPleistocene: b\nesker: c"),
            ["\\item[esker] c", "\\item[Pleistocene] b", "\\item[tor] a"],
        )


if __name__ == "__main__":
    unittest.main()
