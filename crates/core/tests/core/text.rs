//! Cutting and cleaning text.

use windlass_core::text::*;

#[test]
fn an_excerpt_keeps_the_head_the_tail_and_the_errors_between() {
    let filler = "compiling a crate\n".repeat(2000);
    let whole = format!("first\n{filler}ERROR: disk full\n{filler}连接失败\n{filler}last");
    let cut = excerpt(&whole, 2000, 0, "output:3.1");
    assert!(cut.starts_with("first\n") && cut.ends_with("\nlast"));
    for part in
        ["\nERROR: disk full\n", "\n连接失败\n", "output:3.1", &format!("of {} bytes", whole.len())]
    {
        assert!(cut.contains(part), "{part}");
    }
}

#[test]
fn one_failure_among_thousands_of_passes_is_shown_in_its_place_whatever_the_format() {
    let formats = [
        ("test {} ... ok", "test {} ... FAILED"),
        ("tests/a.py::{} PASSED [ 51%]", "tests/a.py::{} FAILED [ 51%]"),
        ("ok 7 - {}", "not ok 7 - {}"),
        (
            "# Subtest: {}\nok 7 - {}\n  ---\n  duration_ms: 1\n  ...",
            "# Subtest: {}\nnot ok 7 - {}",
        ),
        ("  ✓ {} (3 ms)", "  ✗ {} (3 ms)"),
        ("{}: bestanden", "{}: durchgefallen"),
        ("=== RUN {}\n--- PASS: {} (0.00s)", "=== RUN {}\n--- FAIL: {} (0.00s)"),
        ("{} ok, 0 errors, 0 failed", "{} wrong, 0 errors, 1 failed"),
    ];
    let mut rng = fastrand::Rng::with_seed(2);
    for (pass, fail) in formats {
        let mut name = |n: usize| {
            let word: String = (0..5).map(|_| rng.lowercase()).collect();
            format!("{}_{word}_{n}", ["reads", "error", "fails", "parses", "sorts"][n % 5])
        };
        let mut lines: Vec<_> = (1..=6000).map(|n| pass.replace("{}", &name(n))).collect();
        lines[3099] = fail.replace("{}", &name(3100)) + "\n    left: 4\n    right: 5";
        for n in (5..6000).step_by(12) {
            lines[n] += &format!("\nwarning: error handler {} is deprecated", name(n));
        }
        let whole = lines.join("\n");
        let cut = excerpt(&whole, 6000, 0, "output:3.0");
        let passage = format!("{}\n{}\n", lines[3099], lines[3100]);
        assert!(cut.contains(&passage) && cut.contains("_3099"), "{cut}");
        let (before, _) = cut.split_once(&passage).unwrap();
        let (number, rest) =
            before.rsplit_once("[From line ").unwrap().1.split_once(":]\n").unwrap();
        assert_eq!(whole.lines().nth(number.parse::<usize>().unwrap() - 1), rest.lines().next());
    }
}

#[test]
fn no_cut_splits_a_character_or_passes_its_limit() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let pieces = ["你", "🦀", "a", "\n", "error", "İ", "错误", "\x1b[", "\x1b]", "\r"];
        let text: String = (0..rng.usize(..600)).map(|_| rng.choice(pieces).unwrap()).collect();
        let limit = rng.usize(200..1200);
        assert!(excerpt(&text, limit, rng.u64(..2), "output:1.1").len() <= limit);
        assert!(text.starts_with(head(&text, limit)) && text.ends_with(tail(&text, limit)));
        assert!(!one_line(&text, limit).contains('\n'));
        assert!(!printable(&text).contains(['\x1b', '\r']));
    }
}

#[test]
fn terminal_codes_are_removed_for_display_and_spelled_out_for_approval() {
    let text = "\x1b[31mred\x1b[0m \x1b]0;title\x07ok\r\nrm\u{202e}x\x08";
    assert_eq!(printable(text), "red ok\nrm\\u{202e}x\\u{8}");
    assert!(revealed(text).contains("\\u{1b}]0;title"));
}
