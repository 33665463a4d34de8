// The trace page in headless Chromium. `.ci/trace-checks` runs this on the example's scripted runs.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";
/** @import { BrowserContextOptions, Page } from "playwright-core" */

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-background-networking"] });
after(() => browser.close());

/**
 * A test on one page, which also fails on any script error and any request.
 * @param {string} sentence
 * @param {string} name
 * @param {BrowserContextOptions} options
 * @param {(page: Page, press: (...keys: string[]) => Promise<string>) => Promise<void>} body
 */
function onPage(sentence, name, options, body) {
  test(sentence, async () => {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, locale: "en", offline: true, ...options });
    const url = pathToFileURL(`${process.env.PAGES}/${name}.html`).href;
    /** @type {string[]} */
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => faults.push(message.text()));
    page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
    await page.goto(url);
    await body(page, async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
      return (await page.innerText("#heading")).replace(/\s+/g, " ");
    });
    await page.close();
    assert.deepEqual(faults, []);
  });
}

onPage("Next, Back, the keys and the diagram move through the hand-overs", "bug_fix", {}, async (page, press) => {
  await page.click("#next");
  await page.click("#next");
  assert.match(await press(), /^Reply Step 1 · Model → Harness/);
  await page.click("#back");
  assert.match(await press(), /^Request Step 1/);
  assert.match(await press("e"), /^Result bash/);
  assert.match(await page.innerText("#pane"), /1 failed, 13 passed/);
  assert.match(await page.innerText(".plan .in_progress"), /Reproduce/);
  assert.match(await press("]", "]", "["), /^Request Step 2/);
  await page.click("#row-5");
  assert.match(await press(), /^Call bash/);
  assert.match(await press("End", "ArrowRight"), /^Stop Answered/);
});

onPage("each mark, chart and search leads to its moment", "bug_fix", {}, async (page, press) => {
  await page.click(".chip.stall");
  assert.match(await press(), /^Notice/);
  await page.click(".chip.compaction");
  assert.match(await press(), /^Compacted/);
  await page.locator(".plot").last().click({ position: { x: 5, y: 20 } });
  assert.match(await press(), /^Request Step 1 /);
  await page.fill("#search", "OVERLOADED");
  assert.match(await press("Enter"), /^Request failed/);
});

onPage("a request shows what was added to the context, and a step its diff", "bug_fix", {}, async (page, press) => {
  await press("g", "3", "Enter", "2");
  const news = await page.locator("#pane .new summary b").allInnerTexts();
  assert.deepEqual(news, ["Reply 2", "Result 2.1 read_file", "Result 2.2 read_file"]);
  assert.equal(await page.locator("#pane .entry").count(), 9);
  await press("3");
  await page.click(".links button");
  assert.match(await page.locator(".diff .plus").last().innerText(), /7\s+\+ +tax = .*ROUND_HALF_UP/);
});

onPage("a sub-agent opens from its call, and its address leads back to it", "bug_fix", {}, async (page, press) => {
  await press("g", "8", "Enter", "ArrowRight", "ArrowRight", "i", "End");
  assert.match(await page.innerText("h1"), /every other place/);
  await page.waitForURL(/#1\/[1-9]/);
  await page.reload();
  assert.match(await press(), /^Stop/);
  assert.match(await press("o"), /^Call delegate/);
});

onPage("the labels follow the browser's language, and can be switched", "bug_fix", { locale: "zh-CN" }, async (page) => {
  assert.match(await page.innerText("#lanes"), /用户\s*框架\s*模型\s*工具/);
  await page.click("#language");
  assert.match(await page.innerText("#lanes"), /User\s*Harness\s*Model\s*Tool/);
});

onPage("the colours follow the system, and can be switched", "bug_fix", { colorScheme: "dark" }, async (page) => {
  const red = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
  assert.ok((await red()) < 50);
  await page.click("#theme");
  assert.ok((await red()) > 200);
});

onPage("markup stays text, and fits a phone", "markup", { viewport: { width: 360, height: 700 } }, async (page, press) => {
  assert.match(await page.innerText("h1"), /<\/script><script>/);
  for (let moment = 0; moment < 10; moment++) {
    for (const key of ["2", "3", "1", "ArrowRight"]) {
      await press(key);
      assert.equal(await page.locator("body img, body script").count(), 2);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    }
  }
  assert.notEqual(await page.title(), "ran");
});

onPage("of 1,000 steps only those in view are laid out", "long", {}, async (page, press) => {
  assert.match(await press("End", "2"), /Step 1000/);
  assert.match(await page.innerText("#pane"), /全部核对完毕/);
  assert.match(await press("E"), /^Result echo Step 970/);
  assert.ok((await page.locator("*").count()) < 2000);
  assert.ok(await page.locator("#diagram [aria-selected=true]").isVisible());
});

test("every kind of moment and every heading has a label", () => {
  const [source, labels] = ["moment.rs", "page/labels.js"].map((file) => readFileSync(`${process.env.SOURCE}/${file}`, "utf8"));
  const found = [...source.matchAll(/(Self::new|note|said|\.part)\(\s*"([^"]+)"/g)];
  const names = found.map(([, maker, word]) => `"${maker === ".part" ? "part" : "kind"}.${word}"`);
  assert.ok(names.length > 40);
  assert.deepEqual(names.filter((name) => !labels.includes(name)), []);
});
