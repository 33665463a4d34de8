//! `read_file`: pages, long lines, pictures and things that are not text.

use serde_json::json;
use windlass_core::ErrorCode::{FileNotFound, InvalidArguments, ToolFailed};
use windlass_runtime::Secrets;

use crate::bench::{Bench, assert_fails, assert_says, number_after, observe};

fn png(width: u32) -> Vec<u8> {
    [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", &width.to_be_bytes()[..], b"\0\0\0\x01\x08\x02\0\0\0"]
        .concat()
}

#[test]
fn a_small_file_is_given_as_it_is_and_a_part_says_where_it_lies() {
    let bench = Bench::new(&[("a", "1\n2\n3"), ("empty", "")]);
    let read = |args| bench.call("read_file", args);
    assert_eq!(read(json!({"path": "a"})).text, "1\n2\n3");
    let middle = read(json!({"path": "a", "offset": 2, "limit": 1}));
    assert_eq!(middle.text, "2\n[Lines 2-2 of 3. Continue at offset 3.]");
    assert_eq!(read(json!({"path": "a", "offset": 3})).text, "3\n[Lines 3-3 of 3.]");
    assert_fails(&read(json!({"path": "a", "offset": 4})), InvalidArguments, "has 3 lines");
    assert_eq!(read(json!({"path": "empty"})).text, "empty is empty.");
    assert_fails(&read(json!({"path": "."})), InvalidArguments, "list_files");
}

#[test]
fn following_the_notes_gives_every_line_once() {
    let text: String = (0..9000).map(|n| format!("第{n}行 {}\n", "x".repeat(n % 23))).collect();
    let bench = Bench::new(&[("big", &text)]);
    let (mut all, mut offset) = (String::new(), 1);
    loop {
        let page = bench.call("read_file", json!({"path": "big", "offset": offset}));
        assert_eq!(page.full_bytes, None, "a page must not need cutting");
        let (body, note) = page.text.rsplit_once('[').unwrap();
        assert!(note.contains("of 9000"), "{note}");
        all += body;
        if !note.contains("Continue") {
            break;
        }
        offset = number_after(note, "offset ");
    }
    assert_eq!(all, text);
}

#[test]
fn the_rest_of_an_enormous_line_is_behind_a_handle_with_secrets_masked() {
    let line = format!("{}dummy-secret-value{}END", "你".repeat(20_000), "y".repeat(900_000));
    let bench = Bench::new(&[("min.js", &format!("{line}\nnext\n"))]);
    let calls = vec![
        ("read_file", json!({"path": "min.js"})),
        ("search_files", json!({"path": "output:1.1", "pattern": "END|dummy|REDACTED"})),
        ("read_file", json!({"path": "min.js", "offset": 2})),
        ("read_file", json!({"path": "output:9.1"})),
    ];
    let seen = observe(bench.agent(calls).secrets(Secrets::new(["dummy-secret-value"])));
    assert_says(&seen[0], "read_file \"output:1.1\" at offset");
    assert_says(&seen[0], "Continue at offset 2");
    assert_says(&seen[1], "yEND");
    assert_says(&seen[1], "[REDACTED]");
    assert_eq!(seen[2].text, "next\n[Lines 2-2 of 2.]");
    assert_fails(&seen[3], FileNotFound, "this run has no output:9.1");
}

#[test]
fn a_missing_file_gets_the_paths_that_are_like_it() {
    let bench = Bench::new(&[("src/app.py", ""), ("src/config.yaml", ""), ("README.md", "")]);
    let read = |path| bench.call("read_file", json!({"path": path}));
    assert_fails(&read("app.py"), FileNotFound, "Similar paths: src/app.py");
    assert_fails(&read("src/confg.yml"), FileNotFound, "src/config.yaml");
    assert_fails(&read("src\\app.py"), FileNotFound, "src/app.py");
    assert_fails(&read("readme"), FileNotFound, "README.md");
    assert_fails(&read("zebra.rs"), FileNotFound, "list_files");
    assert_fails(&bench.call("list_files", json!({"path": "scr"})), FileNotFound, "paths: src");
}

#[test]
fn a_picture_is_attached_unless_providers_would_reject_it() {
    let bench = Bench::new(&[]);
    bench.put("shot", png(20));
    bench.put("wide.png", png(9000));
    bench.put("torn.png", &png(20)[..12]);
    bench.put("huge.png", [png(20), vec![0; 4_000_000]].concat());
    let read = |path| bench.call("read_file", json!({"path": path}));
    let shot = read("shot");
    assert_eq!(shot.images[0].media_type, "image/png");
    assert_eq!(shot.images, [windlass_tools::load_image(bench.root.join("shot")).unwrap()]);
    assert_fails(&read("wide.png"), ToolFailed, "scale");
    assert_fails(&read("torn.png"), ToolFailed, "damaged");
    assert_fails(&read("huge.png"), ToolFailed, "scale");
}

#[cfg(feature = "scaling")]
#[test]
fn a_picture_that_is_too_large_is_scaled_and_the_model_is_told() {
    let bench = Bench::new(&[]);
    image::RgbImage::new(20, 16_000).save(bench.root.join("long.png")).unwrap();
    image::RgbImage::new(30, 20).save(bench.root.join("heavy.jpg")).unwrap();
    bench.put("heavy.jpg", [bench.get("heavy.jpg"), vec![0; 4_000_000]].concat());
    let read = |path| bench.call("read_file", json!({"path": path}));
    assert_says(&read("long.png"), "20x16000. It is shown scaled, at 10x8000.");
    let heavy = read("heavy.jpg").images.remove(0);
    assert_eq!((&*heavy.media_type, heavy.data.len() < 5000), ("image/jpeg", true));
}

#[test]
fn binary_data_is_summarised() {
    let bench = Bench::new(&[("a.out", "\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0needle")]);
    assert_says(
        &bench.call("read_file", json!({"path": "a.out"})),
        "binary data, not text: 22 bytes",
    );
    assert_says(&bench.call("search_files", json!({"pattern": "needle"})), "No matches");
    let edit = bench.call("edit_file", json!({"path": "a.out", "old": "needle", "new": "x"}));
    assert_fails(&edit, InvalidArguments, "binary");
}

#[test]
fn no_tool_hangs_on_a_pipe_even_one_named_gitignore() {
    let bench = Bench::new(&[("sub/a", "needle")]);
    bench.fifo("pipe");
    bench.fifo("sub/.gitignore");
    let seen = bench.run(vec![
        ("read_file", json!({"path": "pipe"})),
        ("search_files", json!({"path": "pipe", "pattern": "x"})),
        ("write_file", json!({"path": "pipe", "content": "x"})),
        ("edit_file", json!({"path": "pipe", "old": "x", "new": "y"})),
        ("search_files", json!({"pattern": "needle"})),
        ("search_files", json!({"pattern": "needle", "path": "sub"})),
    ]);
    seen[..4]
        .iter()
        .for_each(|refusal| assert_fails(refusal, ToolFailed, "pipe, socket or device"));
    assert_eq!([&seen[4].text, &seen[5].text], ["sub/a:1:needle"; 2]);
}

#[test]
fn a_program_may_describe_the_binary_files_that_it_knows() {
    let mut bench = Bench::new(&[("a.xlsx", "\0\0"), ("b.bin", "\0\0")]);
    bench.files =
        bench.files.describe_binary(|path| path.ends_with("a.xlsx").then(|| "sheets".into()));
    assert_eq!(bench.call("read_file", json!({"path": "a.xlsx"})).text, "sheets");
    assert_says(&bench.call("read_file", json!({"path": "b.bin"})), "binary data");
}
