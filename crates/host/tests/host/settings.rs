use windlass_host::{Error, Settings, Source};

use crate::project::Project;

#[test]
fn layers_come_from_the_environment_that_is_passed_in() {
    let project = Project::new();
    project.write("../windlass/config.toml", "max_steps = 5\ndeny = ['bash(rm *)']\nreview = true");
    project
        .write(".windlass/config.toml", "max_steps = 6\ndeny = ['bash(mv *)']\nno_sandbox = true");
    let variables = [("WINDLASS_MAX_STEPS", "7"), ("WINDLASS_REVIEW", "0")];
    let settings = Settings::load_in(project.path(""), &project.environment(&variables)).unwrap();
    let settings = settings.with(|options| options.deny.push("http_get".into())).unwrap();

    let options = &settings.options;
    assert_eq!(
        (options.max_steps, options.review, options.no_sandbox),
        (Some(7), Some(false), None)
    );
    assert_eq!(options.deny, ["bash(rm *)", "bash(mv *)", "http_get"]);
    assert_eq!(settings.sources("max_steps"), [Source::Variable("WINDLASS_MAX_STEPS".into())]);
    assert_eq!(settings.sources("deny").len(), 3);
    assert!(settings.warnings()[0].contains("ignored: no_sandbox"));
}

#[test]
fn a_wrong_setting_is_a_typed_error() {
    let project = Project::new();
    let load =
        |variables: &[_]| Settings::load_in(project.path(""), &project.environment(variables));
    for value in ["many", "0", "-1"] {
        let error = load(&[("WINDLASS_MAX_STEPS", value)]).err();
        assert!(matches!(error, Some(Error::Setting { name, .. }) if name == "WINDLASS_MAX_STEPS"));
    }
    project.write("../windlass/config.toml", "\nmax_step = 1");
    assert!(matches!(load(&[]), Err(Error::Config { line: 2, .. })));
}

#[test]
fn a_recorded_address_has_no_password_or_key() {
    let settings = Project::new().settings().with(|options| {
        options.base_url = Some("http://me:dummy@llm.test/v1?api_key=dummy&version=2".into());
        options.db = vec!["postgres://me:d@mmy@db.test:5432/shop?user=me@corp".into()];
    });
    let options = &settings.unwrap().record()["options"];
    assert_eq!(options["base_url"], "http://me@llm.test/v1?version=2");
    assert_eq!(options["db"][0], "postgres://me@db.test:5432/shop?user=me@corp");
}
