//! The page, in Chromium. Controls are found by their labels and text, as a person finds them.

mod editing;
mod outages;
mod pages;
mod tour;
mod truthfulness;

use std::panic::{AssertUnwindSafe, resume_unwind};

use futures::FutureExt;
use serde_json::json;

use crate::support::{Console, TOKEN};
use crate::webdriver::Browser;

const ENTER: &str = "\u{e007}";
const ESCAPE: &str = "\u{e00c}";
const SAVE: &str = "\u{e009}s";
const CODE: &str = "//textarea[@aria-label='Code']";
const MARKED_LINE: &str = "//*[@class='line'][@data-severity='error']";
const MARKUP: &str = "<img src=x onerror=alert(1)>";
const LIVE: &str = "//*[@role='status'][.='live']";

fn button(text: &str) -> String {
    format!("//main//button[.='{text}']")
}

fn dialog_button(text: &str) -> String {
    format!("//dialog//button[.='{text}']")
}

fn field(label: &str) -> String {
    format!("//*[@id=//label[.='{label}']/@for]")
}

fn alert(text: &str) -> String {
    format!("//*[@role='alert'][contains(., '{text}')]")
}

fn line(text: &str) -> String {
    format!("//*[@class='line'][contains(., '{text}')]")
}

fn python(answer: &str) -> String {
    format!("def main():\n    print('logged {answer}', flush=True)\n    return '{answer}'\n")
}

/// Runs `scenario` in a window of a phone's width, and fails on any error of the page's scripts.
async fn in_browser(name: &str, scenario: impl AsyncFnOnce(&Browser)) {
    let browser = Browser::start().await;
    let checked = async {
        browser.emulate(380, 1100, "light").await;
        scenario(&browser).await;
        let fits = "document.documentElement.scrollWidth <= innerWidth";
        assert_eq!(browser.evaluate(fits).await, true);
        assert_eq!(browser.errors().await, [json!(null); 0]);
    };
    let outcome = AssertUnwindSafe(checked).catch_unwind().await;
    browser.screenshot(name).await;
    browser.quit().await;
    outcome.unwrap_or_else(|panic| resume_unwind(panic));
}

/// Signs in as the operator, and goes to `place`.
async fn visit(browser: &Browser, console: &Console, place: &str) {
    browser
        .open(&format!("{}/#token={TOKEN}", console.origin))
        .await;
    browser.sees(LIVE).await;
    go(browser, place).await;
}

async fn go(browser: &Browser, place: &str) {
    browser
        .evaluate(&format!("location.hash = '#/{place}'"))
        .await;
}

/// Presses a button by keyboard.
async fn push(browser: &Browser, text: &str) {
    browser.press(&button(text), ENTER).await;
}

async fn call(browser: &Browser, expected: &str) {
    browser.click(&button("Invoke")).await;
    let reply = format!("//*[@aria-label='Response body'][normalize-space()='{expected}']");
    browser.sees(&reply).await;
}
