use super::*;

fn masked(secrets: &Secrets, text: &str) -> String {
    let mut text = text.to_owned();
    secrets.mask(&mut text);
    text
}

#[test]
fn a_secret_is_known_by_its_name_or_by_its_place_in_a_url() {
    let whole = ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "apiKey", "--api-key"];
    for name in whole.into_iter().chain(["STRIPE_KEY_2", "SECRET_KEY_BASE", "DB_PASS"]) {
        assert_eq!(Secrets::in_variable(name, "/dummy+0123"), ["/dummy+0123"], "{name}");
    }
    for value in [
        "postgres://app:dummy-0123@db:5432/x",
        "redis://:dummy-0123@db",
        "https://example.com/x?a=b&access_token=dummy-0123",
        "Server=db;Password=dummy-0123;Pooling=true",
    ] {
        assert_eq!(Secrets::in_variable("ADDRESS", value), ["dummy-0123"], "{value}");
    }
    assert_eq!(Secrets::in_variable("URL", "x://a:dum/my%40@b"), ["dum/my%40", "dum/my@"]);
    assert_eq!(Secrets::in_variable("URL", "x://a:dum?my-0123@b/c"), ["dum?my-0123"]);
    assert_eq!(Secrets::in_variable("URL", "git+https://a:dummy-0123@b/c.git@v1"), ["dummy-0123"]);
    assert_eq!(Secrets::in_variable("Authorization", "Bearer dummy-0123"), ["dummy-0123"]);
}

#[test]
fn settings_paths_and_ordinary_words_are_no_secrets() {
    for (name, value) in [
        ("AUTH_MODE", "default"),
        ("AUTH", "default"),
        ("DB_PASSWORD", "postgres"),
        ("SORT_KEY", "created_at"),
        ("GIT_CONFIG_KEY_0", "safe.directory"),
        ("GIT_AUTHOR_EMAIL", "someone1@example.com"),
        ("MAX_TOKENS", "10000000"),
        ("TOKEN_URL", "https://example.com/oauth2/token"),
        ("PWD", "/tmp/work-1"),
        ("SSH_AUTH_SOCK", "/run/agent.1"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "./keys/service-1.json"),
        ("API_KEY", "${OTHER_KEY}"),
        ("FORM", "http://localhost:8080?to=someone-1@example.com"),
        ("REGISTRY", "http://localhost:4873/@scope/name"),
    ] {
        assert_eq!(Secrets::in_variable(name, value), [""; 0], "{name}");
    }
}

#[test]
fn a_password_that_is_a_word_is_masked_only_beside_its_name() {
    let secrets = Secrets::default();
    secrets.learn_env_file("DB_PASSWORD = \"postgres\"\nURL=postgres://app:abc@db\n");
    let text = "DB_PASSWORD = \"postgres\" DB_PASSWORD=postgres postgres://app:abc@db abc";
    let expected =
        "DB_PASSWORD = \"[REDACTED]\" DB_PASSWORD=[REDACTED] postgres://app:[REDACTED]@db abc";
    assert_eq!(masked(&secrets, text), expected);
    assert_eq!(masked(&secrets, "{'DB_PASSWORD': 'postgres'}"), "{'DB_PASSWORD': '[REDACTED]'}");
}

#[test]
fn a_setting_about_a_secret_is_not_masked_at_all() {
    let secrets = Secrets::default();
    secrets.learn_env_file("TOKEN_EXPIRE_MINUTES=30\nAUTH_SERVICE=login-1\nUSE_AUTH=true\n");
    assert_eq!(secrets.values(), [""; 0]);
}

#[test]
fn an_env_file_is_read_as_people_write_it() {
    let text = "export A_TOKEN=dummy-1 # old\r\n#B_TOKEN='dummy #2'\r\nnot a line\r\nPORT=8080\r\n\
                C_SECRET: dummy\"3\r\nKEY=\"-----BEGIN KEY-----\r\ndummy4dummy4dummy4\r\n-----END KEY-----\"\r\n";
    let secrets = Secrets::default();
    secrets.clone().learn_env_file(text);
    let shown = masked(&secrets, text);
    assert!(!shown.contains("dummy") && shown.contains("# old") && shown.contains("PORT=8080"));
    assert_eq!(masked(&secrets, r#"{"c":"dummy\"3"}"#), r#"{"c":"[REDACTED]"}"#);
    let names = [".env", "a/.env.local", "prod.env", ".envrc", ".env.example", "env.py", ".venv"];
    let found = names.map(|name| Secrets::is_env_file(Path::new(name)));
    assert_eq!(found, [true, true, true, true, false, false, false]);
}

#[test]
fn only_the_harnesss_own_secrets_are_withheld_from_commands() {
    let own = Secrets::new(["dummy-provider-key"]);
    let joined = Secrets::default().and(&own);
    own.learn_variable("GITHUB_TOKEN", "dummy-0123");
    assert!(joined.is_in("dummy-0123") && !joined.withholds("dummy-0123"));
    assert!(joined.and(&Secrets::new(["another"])).withholds("a dummy-provider-key"));
}

#[test]
fn a_diff_hides_the_value_that_an_env_file_had_before() {
    let mut diff = "--- a/.env\n+++ b/.env\n@@ -1 +1 @@\n-TOKEN=dummy-1\n+TOKEN=dummy-2\n\
                    --- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-TOKEN=load(1)\n+x = 'dummy-1'\n"
        .to_owned();
    assert!(Secrets::default().mask_diff(&mut diff));
    assert!(!diff.contains("dummy") && diff.contains("load(1)"), "{diff}");
}
