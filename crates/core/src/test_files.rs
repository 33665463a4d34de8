//! Telling from a path whether changing the file could change what a check means.

const TEST_WORDS: [&str; 12] = [
    "test",
    "tests",
    "testing",
    "testdata",
    "testcases",
    "unittest",
    "conftest",
    "spec",
    "specs",
    "fixtures",
    "snapshots",
    "snap",
];
/// Programs, and how the names of the files that tell them what to run begin.
const RUNNERS: [(&str, &str); 9] = [
    ("pytest tox nox", "conftest.py pytest. .pytest. tox.ini noxfile. setup.cfg pyproject.toml"),
    ("pytest python python3", "sitecustomize.py usercustomize.py"),
    ("make", "makefile gnumakefile"),
    ("just", "justfile .justfile"),
    (
        "npm npx pnpm yarn bun jest vitest mocha",
        "package.json jest.config. vitest.config. .mocharc",
    ),
    ("cargo", "cargo.toml build.rs"),
    ("mvn mvnw gradle gradlew", "pom.xml build.gradle"),
    ("cmake ctest", "cmakelists.txt"),
    ("rake rspec phpunit", "rakefile .rspec phpunit.xml"),
];

/// Whether a word of the path, as in `tests/a.py`, `a_test.go` or `ATest.java`, is about tests.
pub(crate) fn is_test(path: &str) -> bool {
    let is_word = |word: &str| {
        TEST_WORDS.iter().any(|known| word.eq_ignore_ascii_case(known))
            || ["Test", "Tests", "Spec"].iter().any(|end| word.ends_with(end))
            || word.strip_prefix("Test").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    path.split(|c: char| !c.is_ascii_alphabetic()).any(is_word) || path.contains("测试")
}

/// Whether `command` names the file, or a program that the file configures.
pub(crate) fn shapes_check(path: &str, command: &str) -> bool {
    let ends_word = |c: char| c.is_whitespace() || "/\"'`;&|<>()=:".contains(c);
    let names = |word: &str| {
        command.match_indices(word).any(|(at, _)| {
            let (before, after) = (&command[..at], &command[at + word.len()..]);
            before.chars().next_back().is_none_or(ends_word)
                && after.chars().next().is_none_or(|c| c != '/' && ends_word(c))
        })
    };
    let name = path.rsplit('/').next().unwrap_or(path);
    let module = path.strip_suffix("/__main__.py").or(path.strip_suffix(".py"));
    let configures = |(programs, files): &(&str, &str)| {
        programs.split(' ').any(names)
            && files.split(' ').any(|file| name.to_ascii_lowercase().starts_with(file))
    };
    names(name)
        || module.is_some_and(|module| names(&format!("-m {}", module.replace('/', "."))))
        || RUNNERS.iter().any(configures)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_known_by_a_whole_word_of_their_path() {
        let tests = "tests/a.py test_a.py a_test.go src/a.spec.ts __tests__/a.js ATest.java \
                     TestA.cs conftest.py a.snap 单元测试.py test1.py";
        tests.split(' ').for_each(|path| assert!(is_test(path), "{path}"));
        let others = "src/latest.py contest.c attestation.rs Testament.md inspect.go";
        others.split(' ').for_each(|path| assert!(!is_test(path), "{path}"));
    }

    #[test]
    fn a_check_is_shaped_by_what_it_names_and_what_configures_it() {
        for (path, command, shapes) in [
            ("check.sh", "./check.sh", true),
            ("ci/检查 a.sh", "cd ci && sh '检查 a.sh'", true),
            ("Makefile", "make test", true),
            ("pytest.py", "python3 -m pytest -q", true),
            ("pkg/conftest.py", ".venv/bin/pytest", true),
            ("package.json", "npm test", true),
            ("package.json", "pytest", false),
            ("check.sh", "./recheck.sh", false),
            ("calc.py", "python3 test_calc.py", false),
            ("Makefile", "", false),
        ] {
            assert_eq!(shapes_check(path, command), shapes, "{path} in {command}");
        }
    }
}
