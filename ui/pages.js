// The fields of a request of any size. Only the pages near the screen are drawn; the others are
// blank space of about their height.

import { element } from "./dom.js";
import { fieldRow } from "./fields.js";
import { ask } from "./rust.js";

/** @import { Field, Shown } from "./types.js" */
/** @typedef {ReturnType<typeof createPages>} Pages */

const PAGE_HEIGHT = 2500;
/** Well inside what a browser can lay out. */
const TALLEST = 8_000_000;

/**
 * @param {Shown} shown
 * @param {HTMLElement} scroller
 * @param {() => void} onDrawn
 */
export function createPages({ digest, page_starts: starts, first_page }, scroller, onDrawn) {
  const guess = Math.min(PAGE_HEIGHT, Math.ceil(TALLEST / starts.length));
  const pages = starts.map((_, index) => element("dl", { "data-index": String(index) }));
  /** @type {Map<HTMLElement, Promise<void>>} The pages that are drawn, or on their way. */
  const wanted = new Map();

  /**
   * @param {HTMLElement} page
   * @param {Field[]} fields
   */
  function draw(page, fields) {
    const [before, view] = [page.getBoundingClientRect(), scroller.getBoundingClientRect()];
    // Read first: a page that shrinks at the very end moves the scroller by itself.
    const scrolled = scroller.scrollTop;
    page.replaceChildren(...fields.map(fieldRow));
    page.style.height = "";
    // What is on the screen stays still when a page above it takes its real height.
    if (page.isConnected && before.top < view.top && before.bottom <= view.bottom) {
      scroller.scrollTop = scrolled + page.offsetHeight - before.height;
    }
  }

  /** @param {HTMLElement} page */
  async function load(page) {
    // This fails only when another request has taken the screen.
    const fields = await ask("page", { digest, index: Number(page.dataset.index) }).catch(
      () => null,
    );
    if (!fields || !wanted.has(page)) return;
    draw(page, fields);
    onDrawn();
  }

  /** @param {HTMLElement} page */
  function want(page) {
    if (!wanted.has(page)) wanted.set(page, load(page));
    return wanted.get(page);
  }

  const watcher = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        const page = /** @type {HTMLElement} */ (target);
        if (isIntersecting) void want(page);
        else if (wanted.delete(page)) {
          page.style.height = `${page.offsetHeight}px`;
          page.replaceChildren();
        }
      }
    },
    { root: scroller, rootMargin: "1500px" },
  );
  const [first, ...rest] = pages;
  first?.append(...first_page.map(fieldRow));
  for (const page of rest) {
    page.style.height = `${guess}px`;
    watcher.observe(page);
  }

  return {
    root: element("div", { class: "fields" }, pages),
    isEndDrawn: () => rest.length === 0 || Boolean(rest.at(-1)?.hasChildNodes()),
    /** @param {number} field */
    async reveal(field) {
      const index = starts.filter((start) => start <= field).length - 1;
      const page = pages[index];
      if (!page) return;
      page.scrollIntoView();
      if (page !== first) await want(page);
      page.children[field - (starts[index] ?? 0)]?.scrollIntoView({ block: "center" });
    },
    leave: () => watcher.disconnect(),
  };
}
