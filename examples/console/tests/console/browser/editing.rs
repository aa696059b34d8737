//! Typed work is kept, conflicts can be settled, and nothing is fixed at creation.

use reqwest::Method;
use serde_json::json;

use super::*;
use crate::support::{World, file_with, zip};

const VARIABLE_NAME: &str = "//*[@aria-label='Variable name']";
const REFUSE: &str = "void (window.asked = 0, window.confirm = () => !(window.asked += 1))";
const WARNS_ON_RELOAD: &str = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))";

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn typed_work_is_never_dropped_unasked() {
    let world = World::start().await;
    world.api.create_mirror("hello", json!({})).await;
    in_browser("typed", async |browser| {
        visit(browser, &world.console, "functions").await;
        browser.evaluate(REFUSE).await;
        push(browser, "New function").await;
        assert_eq!(browser.evaluate(WARNS_ON_RELOAD).await, false);
        browser.fill(CODE, "if x:\n  one\ntwo").await;
        browser.sees("//*[@class='line'][.='  two']").await;
        browser.click(&dialog_button("Cancel")).await;
        assert_eq!(browser.evaluate("asked").await, 1);
        assert_eq!(browser.evaluate(WARNS_ON_RELOAD).await, true);
        browser.evaluate("void (window.confirm = () => true)").await;
        go(browser, "functions/hello").await;

        push(browser, "Variables").await;
        let shown =
            "getComputedStyle(document.querySelector('form [data-empty]'), '::before').content";
        assert_eq!(browser.evaluate(shown).await, "\"No variables yet.\"");
        push(browser, "Add variable").await;
        browser.fill(VARIABLE_NAME, "COLOUR\tred").await;
        browser.paste(CODE, "dropped").await;
        push(browser, "Discard edits").await;
        browser.sees(&line("anything")).await;
        browser.evaluate(REFUSE).await;
        browser.click("//button[.='Sign out']").await;
        assert_eq!(browser.evaluate("asked").await, 1);
        browser.press(VARIABLE_NAME, SAVE).await;
        browser.is_told("Variables saved").await;
        let saved = world.api.get("functions/hello/variables").await.expect(200);
        assert_eq!(saved["variables"], json!({"COLOUR": "red"}));
    })
    .await;
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn typed_settings_are_guarded_and_outlast_another_change() {
    let world = World::start().await;
    let api = &world.api;
    api.create_mirror("hello", json!({})).await;
    in_browser("settings", async |browser| {
        visit(browser, &world.console, "functions/hello").await;
        browser.evaluate(REFUSE).await;
        push(browser, "Settings").await;
        assert_eq!(browser.evaluate(WARNS_ON_RELOAD).await, false);
        browser.fill(&field("Remove after"), "2h").await;
        push(browser, "History").await;
        browser.click("//button[.='Sign out']").await;
        assert_eq!(browser.evaluate("asked").await, 1);
        push(browser, "Settings").await;
        browser.press(&field("Remove after"), ENTER).await;
        browser.is_told("It will be removed").await;
        assert_eq!(browser.evaluate(WARNS_ON_RELOAD).await, false);

        browser.fill(&field("Route"), "/mine").await;
        let theirs = api.put("functions/hello/route", json!({"route": "/theirs"}));
        theirs.await.expect(200);
        browser.sees("//dd[contains(., '/theirs')]").await;
        assert_eq!(browser.evaluate(WARNS_ON_RELOAD).await, true);
        push(browser, "Set route").await;
        browser
            .sees("//*[del='- /theirs GET'][ins='+ /mine GET']")
            .await;
        push(browser, "Overwrite").await;
        browser.is_told("It answers GET /mine").await;
        assert_eq!(browser.evaluate(WARNS_ON_RELOAD).await, false);
    })
    .await;
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn only_edits_of_one_file_conflict_and_a_stale_page_undoes_nothing() {
    let world = World::start().await;
    let api = &world.api;
    let files = zip(&[("main.sh", b"echo one\n"), ("notes.txt", b"first\n")]);
    api.upload(Method::POST, "functions?name=hello", files)
        .await
        .expect(201);
    let save = async |file: &str, code: &str| {
        let edit = json!({"file": file, "code": code});
        api.put("functions/hello/code", edit).await.expect(200);
    };
    in_browser("conflict", async |browser| {
        visit(browser, &world.console, "functions/hello").await;
        browser.paste(CODE, "echo two\n").await;
        save("notes.txt", "second\n").await;
        browser.press(CODE, SAVE).await;
        browser.is_told("Saved").await;
        push(browser, "History").await;
        browser.sees("//tr[td='2'][td='notes.txt changed']").await;
        let notes = api.get("functions/hello/code?file=notes.txt").await;
        assert_eq!(notes.body["code"], "second\n");

        browser.paste(CODE, "echo mine\n").await;
        save("main.sh", "echo theirs\n").await;
        for action in ["Roll back", "Delete"] {
            push(browser, action).await;
            browser.click(&dialog_button(action)).await;
            browser
                .sees(&format!("//dialog{}", alert("has changed")))
                .await;
            browser.click(&dialog_button("Cancel")).await;
        }
        assert_eq!(api.answer("hello").await, "theirs");
        push(browser, "Save").await;
        browser
            .sees("//*[del='- echo theirs'][ins='+ echo mine']")
            .await;
        browser.screenshot("compare").await;
        push(browser, "Overwrite").await;
        browser.is_told("Saved").await;
        assert_eq!(api.answer("hello").await, "mine");

        browser.sees("//tr[td='5'][td='current']").await;
        browser.sees("//tr[td='3'][td='main.sh changed']").await;
        push(browser, "Roll back to 3").await;
        browser.click(&dialog_button("Roll back")).await;
        browser
            .sees("//tr[td='current'][contains(., 'rollback to 3')]")
            .await;
        call(browser, "two").await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs chromedriver and Python 3"]
async fn the_route_entry_point_and_files_can_change_but_not_to_bad_code() {
    let world = World::start().await;
    let code = "def main():\n    return 'main'\n\ndef other():\n    return 'other'\n";
    let function = json!({"name": "hello", "language": "python", "code": code});
    world.api.post("functions", function).await.expect(201);
    let upload = async |browser: &Browser, archive: Vec<u8>| {
        let file = file_with(archive);
        push(browser, "Upload zip").await;
        browser
            .press(&field("Zip"), file.path().to_str().unwrap())
            .await;
        browser.click(&dialog_button("Upload")).await;
        file
    };
    in_browser("reshape", async |browser| {
        visit(browser, &world.console, "functions/hello").await;
        push(browser, "Add file").await;
        browser
            .fill(&field("File name"), &format!("helper.py{ENTER}"))
            .await;
        browser.is_told("Added helper.py").await;
        browser.paste(CODE, "\ndef broken(:\n").await;
        browser.sees(MARKED_LINE).await;
        browser.press(CODE, SAVE).await;
        browser.sees(&alert("helper.py, line 2")).await;
        push(browser, "Discard edits").await;
        call(browser, "main").await;

        push(browser, "Settings").await;
        browser
            .fill(&field("Entry point"), &format!("main.other{ENTER}"))
            .await;
        browser.is_told("The next call runs main.other").await;
        browser.press("//input[@value='POST']", " ").await;
        browser
            .fill(&field("Route"), &format!("/moved{ENTER}"))
            .await;
        browser.is_told("It answers GET, POST /moved").await;
        call(browser, "other").await;

        let raising = b"import os\nos.environ['NOT_THERE']\ndef other():\n    return 'x'\n";
        let _file = upload(browser, zip(&[("main.py", raising), ("a.txt", b"a")])).await;
        browser.sees(&alert("KeyError")).await;
        browser.click(&dialog_button("Cancel")).await;
        let folder = zip(&[("shop/main.py", b"def other():\n    return 'zipped'\n")]);
        let _file = upload(browser, folder).await;
        browser.is_told("Uploaded").await;
        call(browser, "zipped").await;
    })
    .await;
}

#[tokio::test]
#[ignore = "needs chromedriver"]
async fn a_key_redraws_only_its_line() {
    let world = World::start().await;
    world.api.create_mirror("hello", json!({})).await;
    in_browser("typing", async |browser| {
        visit(browser, &world.console, "functions/hello").await;
        browser.paste(CODE, &"let x = 1;\n".repeat(500)).await;
        let lines = "[...document.querySelectorAll('.line')]";
        browser
            .evaluate(&format!("void (window.drawn = {lines})"))
            .await;
        browser.press(CODE, "typed").await;
        browser.sees(&line("typed")).await;
        let redrawn = format!("{lines}.filter((line) => !drawn.includes(line)).length");
        assert_eq!(browser.evaluate(&redrawn).await, 1);
    })
    .await;
}
