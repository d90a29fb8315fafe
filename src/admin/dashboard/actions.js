// Runs an operator's changes one after another, and says when one fails.

import {byId, show} from "./dom.js";
import {message} from "./format.js";

// How long a button rests after its change, so that a second tap cannot undo the first.
const REST_MS = 500;
// Time to read a failure, counted only while the page shows the true state beside it.
const READINGS_TO_FORGET = 8;

export class Actions {
  /** @param {() => Promise<void>} refresh */
  constructor(refresh) {
    this.refresh = refresh;
    this.queue = Promise.resolve();
    this.notice = byId("action-error");
    this.readingsLeft = 0;
  }

  /**
   * @param {HTMLElement} button
   * @param {() => {what: string, run: () => Promise<unknown>}} choose Called at the press.
   */
  bind(button, choose) {
    button.addEventListener("click", async (event) => {
      // By the second click of a double click, the button may mean the opposite, or be another one.
      if (event.detail > 1 || button.getAttribute("aria-disabled")) return;
      // A button that is really disabled would lose the keyboard's focus.
      button.setAttribute("aria-disabled", "true");
      const {what, run} = choose();
      show(this.notice, "");
      await (this.queue = this.queue.then(run).then(() => {}, (error) => this.fail(what, error)));
      await this.refresh();
      setTimeout(() => button.removeAttribute("aria-disabled"), REST_MS);
    });
  }

  /**
   * @param {string} what
   * @param {unknown} error
   */
  fail(what, error) {
    show(this.notice, `${what} was not confirmed: ${message(error)}`);
    this.readingsLeft = READINGS_TO_FORGET;
  }

  noteReading() {
    if (--this.readingsLeft <= 0) show(this.notice, "");
  }
}
