//! `list_files` and `search_files`.

use serde_json::json;
use windlass_core::ErrorCode::InvalidArguments;

use crate::bench::{Bench, assert_fails, assert_says, number_after};

fn project() -> Bench {
    Bench::new(&[
        (".gitignore", "build/\n*.log\n"),
        ("src/b.py", "def main():\r\n    pass\r\n"),
        ("src/a.rs", "fn main() {}\n"),
        ("src/deep/c.py", "MAIN = 1\n"),
        ("build/out.py", "main\n"),
        ("logs/error.log", "502 from upstream\n"),
    ])
}

#[test]
fn a_listing_is_sorted_and_respects_gitignore_with_or_without_a_repository() {
    let bench = project();
    let expected = ".gitignore\nsrc/a.rs\nsrc/b.py\nsrc/deep/c.py";
    assert_eq!(bench.call("list_files", json!({})).text, expected);
    bench.put(".git/HEAD", "");
    bench.put("../.gitignore", "*.py\n");
    assert_eq!(bench.call("list_files", json!({"path": ""})).text, expected);
}

#[test]
fn a_glob_matches_a_name_anywhere_or_a_path_from_either_start() {
    let bench = project();
    let list = |path, glob| bench.call("list_files", json!({"path": path, "glob": glob}));
    assert_eq!(list(".", "*.py").text, "src/b.py\nsrc/deep/c.py");
    assert_eq!(list("src", "src/*.{py,rs}").text, "src/a.rs\nsrc/b.py");
    assert_eq!(list("src", "deep/*").text, "src/deep/c.py");
    assert_eq!(list("src", "!*.py").text, "src/a.rs");
    assert_eq!(list("src", "*.go").text, "No files matching *.go in src");
    assert_fails(&list(".", "[a"), InvalidArguments, "not a glob");
}

#[test]
fn ignored_files_are_found_when_they_are_plainly_meant() {
    let bench = project();
    assert_says(&bench.call("list_files", json!({"glob": "*.log"})), "logs/error.log\n[These");
    assert_eq!(bench.call("list_files", json!({"path": "build"})).text, "build/out.py");
    let search = |path| bench.call("search_files", json!({"pattern": "502", "path": path}));
    assert_says(&search("logs"), "logs/error.log:1:502 from upstream");
    assert_eq!(search("logs/error.log").text, "logs/error.log:1:502 from upstream");
    assert_says(&search("."), "No matches in 4 files. One in .gitignore");
}

#[test]
fn a_big_tree_is_outlined_and_saved_whole() {
    let bench = Bench::new(&[("README.md", "")]);
    for n in 0..600 {
        bench.put(&format!("pkg{}/{}-{n:03}.rs", n % 2, "name".repeat(15)), "");
    }
    let seen = bench.run(vec![
        ("list_files", json!({})),
        ("read_file", json!({"path": "output:1.1", "offset": 601})),
        ("list_files", json!({"path": "pkg0"})),
    ]);
    assert!(
        seen[0].text.starts_with("README.md\npkg0/ (300 files)\npkg1/ (300 files)\n[601 files.")
    );
    assert_says(&seen[1], "-599.rs");
    assert_eq!(number_after(&seen[2].text, "at offset "), seen[2].text.lines().count());
}

#[test]
fn a_search_takes_a_regex_or_else_plain_text() {
    let bench = project();
    let search = |pattern| bench.call("search_files", json!({"pattern": pattern}));
    assert_eq!(search("pass$").text, "src/b.py:2:    pass");
    assert_eq!(search("(?i)^main").text, "src/deep/c.py:1:MAIN = 1");
    assert!(
        search("main(")
            .text
            .starts_with("src/a.rs:1:fn main() {}\nsrc/b.py:1:def main():\n[Searched")
    );
    assert_fails(&search("a\nb"), InvalidArguments, "span lines");
}

#[test]
fn a_flood_of_matches_gives_the_same_first_ones_every_time() {
    let bench = Bench::new(&[]);
    (0..130).for_each(|n| bench.put(&format!("d{}/{n:03}", n / 10), "hit\n".repeat(60)));
    let calls = vec![
        ("search_files", json!({"pattern": "hit"})),
        ("read_file", json!({"path": "output:1.1", "offset": 5000})),
    ];
    let seen = bench.run(calls.clone());
    assert!(seen[0].text.starts_with("d0/000:1:hit\n"));
    assert_says(
        &seen[0],
        "d0/000:50:hit\n[60 lines match in d0/000. Not all are shown.]\nd0/001:1:",
    );
    assert_says(&seen[0], "stopped at 5000 lines");
    assert_eq!(seen[1].text, "d6/068:2:hit\n[Lines 5000-5000 of 5000.]");
    assert_eq!(bench.run(calls), seen);
}

#[test]
fn a_match_in_an_enormous_line_is_shown_with_its_surroundings() {
    let bench = Bench::new(&[("min.js", &format!("{0}needle{0}", "你".repeat(300_000)))]);
    let found = bench.call("search_files", json!({"pattern": "needle"}));
    assert!(found.text.starts_with("min.js:1:…你") && found.text.len() < 300);
    assert_says(&found, "你needle你");
}

#[cfg(target_os = "linux")]
#[test]
fn a_name_that_is_not_utf8_or_spans_lines_can_be_opened_as_listed() {
    use std::os::unix::ffi::OsStrExt;
    let bench = Bench::new(&[]);
    std::fs::write(bench.root.join(std::ffi::OsStr::from_bytes(b"\xc4\xe3\n.txt")), "inside")
        .unwrap();
    let listed = bench.call("list_files", json!({})).text;
    assert_eq!(listed, r"\xc4\xe3\x0a.txt");
    assert_eq!(bench.call("read_file", json!({"path": listed})).text, "inside");
}

#[test]
fn a_file_that_could_not_be_searched_to_its_end_is_named() {
    let bench = Bench::new(&[("blob", &format!("needle\n{}", "y".repeat(33 << 20)))]);
    let found = bench.call("search_files", json!({"pattern": "needle"}));
    assert_says(&found, "blob:1:needle\n[1 path could not be read, such as blob: it has a line of");
}

#[test]
fn a_search_counts_many_hits_and_a_log_does_not_crowd_out_the_one_that_explains_it() {
    let log = format!("10.0.0.7 {}\n", "GET ".repeat(55)).repeat(300);
    let logs = (0..4).map(|day| format!("a{day}.log")).collect::<Vec<_>>();
    let bench = Bench::new(&[("z.yaml", "address: 10.0.0.7")]);
    logs.iter().for_each(|name| bench.put(name, &log));
    let seen = bench.call("search_files", json!({"pattern": "10.0.0.7"}));
    assert_says(&seen, "[300 lines match in a3.log. Not all are shown.]\nz.yaml:1:address");
    assert!(seen.facts.cut && seen.full_bytes.is_some());
}

#[test]
fn a_search_that_finds_nothing_shows_what_comes_nearest_unless_it_is_a_regex() {
    let bench =
        Bench::new(&[("etc/keep.conf", "KEEP_DAYS=21\nWARN=1\n"), ("轮值.md", "周四 刘洋\n")]);
    let search = |pattern| bench.call("search_files", json!({"pattern": pattern}));
    for (pattern, nearest) in [
        ("keep 35 days", "etc/keep.conf:1:KEEP_DAYS=21"),
        ("warnings", "etc/keep.conf:2:WARN=1"),
        ("周四值班", "轮值.md:1:周四 刘洋"),
        ("keep.conf", "etc/keep.conf is a file"),
    ] {
        let seen = search(pattern);
        assert!(seen.text.starts_with("No matches") && seen.facts.silent, "{}", seen.text);
        assert_says(&seen, nearest);
    }
    assert_eq!(search("^keep_days").text.lines().count(), 1);
}
