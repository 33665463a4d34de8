//! The page's data. `page/browser.test.js` tests the page itself, in Chromium.

use std::collections::BTreeMap;

use serde_json::Value;
use windlass_trace::Trace;

use crate::{bug_fix, runs, store};

fn data(page: &str) -> Value {
    let rest = page.split_once(r#"id="data">"#).unwrap().1;
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

#[tokio::test]
async fn the_changes_in_a_page_add_up_to_each_request() {
    let (_dir, store) = store();
    let long = Trace::load(&store, &runs::long(&store, 50).await.unwrap()).unwrap();
    for trace in [bug_fix(&store).await.1, long] {
        let data = data(&trace.html(&BTreeMap::new()));
        let shared = |place: &Value| &data["shared"][place.as_u64().unwrap() as usize];
        let (mut context, mut compared) = (vec![], 0);
        for frame in data["runs"][0]["frames"].as_array().unwrap() {
            context.truncate(frame["kept"].as_u64().unwrap() as usize);
            context.extend(frame["added"].as_array().unwrap().iter().map(shared));
            if frame["kind"] != "request" || frame["subject"] != "" {
                continue;
            }
            let request =
                trace.request(frame["step"].as_u64().unwrap() as u32).unwrap().to_string();
            let sent =
                request.split("\n\n── ").skip(1).map(|entry| entry.split_once('\n').unwrap().1);
            let shown = context.iter().map(|entry| shared(&entry[2]).as_str().unwrap());
            assert_eq!(shown.collect::<Vec<_>>(), sent.collect::<Vec<_>>());
            compared += 1;
        }
        assert!(compared >= 12);
    }
}

#[tokio::test]
async fn a_page_grows_in_step_with_its_run() {
    let (_dir, store) = store();
    let mut sizes = vec![];
    for steps in [50, 150] {
        let trace = Trace::load(&store, &runs::long(&store, steps).await.unwrap()).unwrap();
        sizes.push(data(&trace.html(&BTreeMap::new())).to_string().len());
    }
    assert!(sizes[1] < sizes[0] * 7 / 2, "{sizes:?}");
}

#[tokio::test]
async fn text_from_a_run_adds_no_markup_to_the_page() {
    let (_dir, store) = store();
    let trace = Trace::load(&store, &runs::markup(&store).await.unwrap()).unwrap();
    let page = trace.html(&BTreeMap::from([(1, runs::MARKUP.to_owned())]));
    let blank = Trace::new(vec![]).html(&BTreeMap::new());
    assert_eq!(page.matches('<').count(), blank.matches('<').count());
    let data = data(&page);
    let diff = &data["shared"][data["runs"][0]["diffs"]["1"].as_u64().unwrap() as usize];
    assert!(diff.as_str().unwrap().starts_with("</script><script>"));
}
