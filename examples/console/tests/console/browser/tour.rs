//! A first visit, through every part of the page.

use serde_json::json;

use super::*;
use crate::support::{Api, file_with, program, zip};

#[tokio::test]
#[ignore = "needs chromedriver and Python 3"]
async fn a_person_writes_calls_edits_clones_schedules_and_deletes_a_function() {
    let console = Console::start(program().args(["--token", TOKEN])).await;
    let api = console.api(TOKEN);
    in_browser("tour", async |browser| {
        browser.emulate(1280, 1060, "light").await;
        sign_in(browser, &console).await;
        create_with_a_mistake(browser).await;
        call_edit_and_roll_back(browser).await;
        meet_another_editor(browser, &api).await;
        clone_schedule_and_delete(browser, &api).await;
        watch_and_search(browser, &api).await;
        upload_and_edit_by_keyboard(browser, &api).await;
        use_a_narrow_window(browser, &console).await;
    })
    .await;
}

async fn sign_in(browser: &Browser, console: &Console) {
    browser.open(&format!("{}/console", console.origin)).await;
    browser
        .fill(&field("Token"), &format!("wrong{ENTER}"))
        .await;
    browser
        .sees("//*[@role='alert'][contains(., 'token')]")
        .await;
    browser.screenshot("sign-in").await;
    browser
        .fill(&field("Token"), &format!("{TOKEN}{ENTER}"))
        .await;
    browser.sees("//nav/a[span='Functions'][strong='3']").await;
    browser
        .click("//button[@aria-label='Copy route /sample-shell']")
        .await;
    browser.is_told("Copied /sample-shell").await;
    browser.screenshot("functions").await;
}

async fn create_with_a_mistake(browser: &Browser) {
    browser.click(&button("New function")).await;
    browser.fill(&field("Name"), "hello").await;
    browser
        .fill(CODE, "import os\ndef main(:\n    return 'first'\n")
        .await;
    browser
        .sees(&format!(
            "{MARKED_LINE}[count(preceding-sibling::*)=1][span='def main(:']"
        ))
        .await;
    browser
        .sees("//*[@class='line']//*[@class='keyword'][.='def']")
        .await;
    browser.screenshot("mistake").await;
    // The first Escape leaves the editor, and the second asks before it drops the code.
    browser
        .evaluate("void (window.confirm = (question) => !(window.asked = question))")
        .await;
    browser.press(CODE, &format!("{ESCAPE}{ESCAPE}")).await;
    assert_eq!(
        browser.evaluate("window.asked").await,
        "Discard your unsaved edits?"
    );
    browser.click(&dialog_button("Create")).await;
    browser
        .sees("//dialog//*[@role='alert'][contains(., 'line 2')]")
        .await;

    browser.paste(CODE, &python("first")).await;
    browser.no_longer_sees(MARKED_LINE).await;
    browser.click(&dialog_button("Create")).await;
    browser.sees("//h1[.='hello']").await;
}

async fn call_edit_and_roll_back(browser: &Browser) {
    call(browser, "first").await;
    browser.fill(CODE, "\n\ndef main(:\u{e009}s").await;
    browser
        .sees("//*[@role='alert'][contains(., 'line 3')]")
        .await;
    browser
        .sees(&format!("{MARKED_LINE}[count(preceding-sibling::*)=2]"))
        .await;
    browser.paste(CODE, &python(MARKUP)).await;
    browser.press(CODE, SAVE).await;
    browser.is_told("Saved").await;
    call(browser, MARKUP).await;
    browser
        .sees(&format!("//*[@role='log'][contains(., 'logged {MARKUP}')]"))
        .await;
    assert_eq!(
        browser
            .evaluate("document.querySelectorAll('main img').length")
            .await,
        0
    );

    browser.click(&button("Roll back")).await;
    browser.click(&dialog_button("Roll back")).await;
    browser.no_longer_sees("//dialog").await;
    call(browser, "first").await;

    browser
        .press("//*[@role='tab'][.='Logs']", "\u{e014}")
        .await;
    browser
        .sees("//*[@role='log'][@aria-label='Build log']")
        .await;
    browser.click(&button("Variables")).await;
    browser.click(&button("Add variable")).await;
    browser
        .fill("//*[@aria-label='Variable name']", "COLOUR\tred")
        .await;
    browser.click(&button("Save variables")).await;
    browser.is_told("Variables saved").await;
}

async fn meet_another_editor(browser: &Browser, api: &Api) {
    assert_eq!(
        api.get("functions/hello/variables").await.body["variables"],
        json!({"COLOUR": "red"})
    );
    browser.paste(CODE, &python("mine")).await;
    api.put("functions/hello/code", json!({"code": python("theirs")}))
        .await
        .expect(200);
    browser.click(&button("Save")).await;
    browser
        .sees("//*[@role='alert'][contains(., 'has changed')]")
        .await;
    browser
        .sees("//*[@class='line'][contains(., 'mine')]")
        .await;
    browser.click(&button("Discard edits")).await;
    browser
        .sees("//*[@class='line'][contains(., 'theirs')]")
        .await;
}

async fn clone_schedule_and_delete(browser: &Browser, api: &Api) {
    browser.click(&button("Clone")).await;
    browser
        .fill(&field("New name"), &format!("copy{ENTER}"))
        .await;
    browser.sees("//h1[.='copy']").await;
    call(browser, "theirs").await;

    browser.click(&button("Schedule")).await;
    browser.fill(&field("Cron expression"), "30 6 1 1 *").await;
    browser
        .sees("//dialog//ol[count(li/time[contains(@datetime, '-01-01T06:30')])=5]")
        .await;
    browser.screenshot("schedule").await;
    browser.click(&dialog_button("Create")).await;
    browser.click(&button("Triggers")).await;
    browser.sees("//td[.='30 6 1 1 *']").await;

    browser.click(&button("Delete")).await;
    browser.click(&dialog_button("Cancel")).await;
    api.get("functions/copy").await.expect(200);
    browser.click(&button("Delete")).await;
    browser.click(&dialog_button("Delete")).await;
    browser
        .sees("//nav[a[span='Functions'][strong='4']][a[span='Triggers'][strong='1']]")
        .await;
    api.get("functions/copy").await.expect(404);
}

async fn watch_and_search(browser: &Browser, api: &Api) {
    browser.press("//a[.='hello']", "\t").await;
    api.create("unprompted", "hi").await;
    browser.sees("//tr[td='unprompted'][td='ready']").await;
    assert_eq!(
        browser.evaluate("document.activeElement.ariaLabel").await,
        "Copy route /hello"
    );
    browser
        .fill("//*[@aria-label='Search functions']", "greet")
        .await;
    browser.sees("//tbody[count(tr)=1]").await;
    browser.click("//a[.='sample-greeting']").await;
    browser
        .fill(&field("Path"), &format!("?name=Ada{ENTER}"))
        .await;
    browser
        .sees("//*[@aria-label='Response body'][contains(., 'Hello, Ada!')]")
        .await;
    browser
        .sees("//*[@role='log'][contains(., 'greeting Ada')]")
        .await;
    browser.sees("//li[.='No problems found']").await;
    browser
        .sees("//figcaption[span='Latency'][contains(strong, 'ms')]")
        .await;
    browser.screenshot("function").await;
}

async fn upload_and_edit_by_keyboard(browser: &Browser, api: &Api) {
    let archive = file_with(zip(&[
        ("main.sh", b"echo zipped\n"),
        ("notes.txt", b"first\r\n"),
    ]));
    browser.click("//a[@aria-label='All functions']").await;
    browser.click(&button("New function")).await;
    browser.choose("Shell").await;
    browser
        .press(&field("Or upload a zip"), archive.path().to_str().unwrap())
        .await;
    browser
        .fill(&field("Name"), &format!("zipped{ENTER}"))
        .await;
    browser.choose("notes.txt").await;
    browser.sees("//*[@class='line'][.='first']").await;

    // Tab indents after typing, and leaves the editor after Escape.
    browser
        .press(
            CODE,
            &format!("\u{e009}\u{e010}\u{e000}a\tb{ESCAPE}\t\u{e009}s"),
        )
        .await;
    assert_ne!(
        browser.evaluate("document.activeElement.name").await,
        "code"
    );
    browser.is_told("Saved").await;
    assert_eq!(
        api.get("functions/zipped/code?file=notes.txt").await.body["code"],
        "first\r\na    b"
    );
}

async fn use_a_narrow_window(browser: &Browser, console: &Console) {
    browser.emulate(360, 1100, "dark").await;
    browser
        .open(&format!("{}/#token={TOKEN}", console.origin))
        .await;
    browser.sees("//h2[.='Functions']").await;
    assert_eq!(browser.evaluate("location.hash").await, "");
    for (place, heading) in [
        ("functions", "Functions"),
        ("functions/sample-greeting", "Source"),
        ("environments", "Environments"),
        ("packages", "Packages"),
        ("routes", "Routes"),
        ("triggers", "Triggers"),
    ] {
        browser.open(&format!("{}/#/{place}", console.origin)).await;
        browser.sees(&format!("//h2[.='{heading}']")).await;
        assert_eq!(
            browser
                .evaluate("document.documentElement.scrollWidth <= innerWidth")
                .await,
            true,
            "{place}"
        );
        browser.screenshot(&format!("narrow-{heading}")).await;
    }
}
