use std::io::Read;

use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, UTF_16LE, WINDOWS_1251, WINDOWS_1252};

use super::*;

const SAMPLES: [(&Encoding, &str); 7] = [
    (UTF_8, "a: 你好 🙂 café\n"),
    (GBK, "error: 连接数据库失败，请检查配置文件\n"),
    (SHIFT_JIS, "# これは設定ファイルです\n"),
    (BIG5, "這是一個設定檔，請不要修改\n"),
    (EUC_KR, "이것은 설정 파일입니다. 마음대로 고치지 마세요.\n"),
    (WINDOWS_1251, "Привет, это обычный файл\n"),
    (WINDOWS_1252, "début du café crème\n"),
];

#[test]
fn whole_bytes_pieces_and_a_reader_give_the_same_text() {
    for (encoding, words) in SAMPLES {
        for filler in [0, 65_535, 140_000] {
            let text = format!("{}{words}", "\n".repeat(filler));
            let bytes = encoding.encode(&text).0;
            let whole = decode(&bytes, None);
            assert!(whole.text == text && whole.encoding == encoding, "{words}");
            assert_eq!(whole.note().is_none(), encoding == UTF_8);
            let mut decoder = Decoder::new(None);
            let pieces: String = bytes.chunks(filler / 100 + 1).map(|b| decoder.push(b)).collect();
            assert!(pieces + &decoder.finish() == text, "{words}");
            let mut read = String::new();
            Reader::new(&bytes[..], None).unwrap().unwrap().read_to_string(&mut read).unwrap();
            assert!(read == text, "{words}");
        }
    }
}

#[test]
fn a_mark_decides_and_then_the_callers_name() {
    assert_eq!(decode(b"\xef\xbb\xbf\xc3\xa9", Some(GBK)).text, "é");
    assert_eq!(decode(b"\xff\xfea\0", None).note().unwrap(), "Decoded from UTF-16LE.");
    assert_eq!(decode(b"a\0b\0", encoding("utf-16le").ok()).text, "ab");
    assert_eq!(decode(b"\xc4\xd0", Some(GBK)).text, "男");
    assert!(encoding("klingon").unwrap_err().to_string().contains("`klingon`"));
}

#[test]
fn a_text_that_is_cut_inside_a_character_keeps_its_encoding() {
    let cut = decode(&"你好世".as_bytes()[..8], None);
    assert_eq!((&*cut.text, cut.damaged), ("你好\u{fffd}", true));
    assert_eq!(decode(b"caf\xe9", None).text, "café");
}

#[test]
fn a_live_stream_is_detected_afresh_after_each_pause() {
    let mut decoder = Decoder::new(None);
    for (encoding, words) in SAMPLES.into_iter().chain([(UTF_8, "❯ ")]) {
        assert_eq!(decoder.push(&encoding.encode(words).0) + &decoder.flush(), words);
    }
}

#[test]
fn zeros_make_data_binary_unless_they_are_stray() {
    let text = "name,city\nJosé,São Paulo\0\nZoë,Köln\n";
    assert_eq!(decode_text(text.as_bytes()).as_deref(), Some(text));
    for binary in [format!("\x01{text}").as_bytes(), &[0; 100], b"a\0b\0c\0", b"%PDF-1.7"] {
        assert!(is_binary(binary));
    }
}

#[test]
fn an_edit_keeps_damage_and_bytes_that_would_be_encoded_otherwise() {
    let edit = |bytes: &[u8], encoding| {
        let at = decode(bytes, Some(encoding)).text.find('a').unwrap();
        splice(bytes, encoding, &[(at..at + 1, "1")])
    };
    // 0x8790 and 0x81e0 are the same character.
    assert_eq!(edit(b"\x87\x90a\x81\xe0\xff", SHIFT_JIS).unwrap(), b"\x87\x901\x81\xe0\xff");
    assert_eq!(edit(b"\xff\xe4\xbda\xe4", UTF_8).unwrap(), b"\xff\xe4\xbd1\xe4");
    assert_eq!(edit(b"\xff\xfea\0\0\xd8b\0", UTF_16LE).unwrap(), b"\xff\xfe1\0\0\xd8b\0");
    let unfit = splice(b"a", WINDOWS_1252, &[(0..1, "é一")]);
    assert_eq!(unfit, Err(SpliceError::Unfit(WINDOWS_1252, '一')));
    assert_eq!(splice(b"\x81 ", GBK, &[(3..4, "a")]), Err(SpliceError::Garbled(GBK)));
}
