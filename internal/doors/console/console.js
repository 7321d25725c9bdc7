// Every page works without this. It adds live updates, keys, and a way from a plain link to the browser's login.
(() => {
  "use strict";

  const page = document.documentElement.dataset;
  const keyName = `backstay ${page.prefix}`;
  const base = `${page.prefix}/~${page.key}`;

  /** Storage, unlike a cookie, is not shared with other ports. A browser may forbid it. @param {(s: Storage) => unknown} use */
  function stored(use) {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  }

  /** Leaves the login page for the one that was asked for, if this browser has a login. */
  function goOn() {
    const key = stored((s) => s.getItem(keyName));
    if (key === page.dead) stored((s) => s.removeItem(keyName));
    else if (key) location.replace(`${page.prefix}/~${key}${page.next}`);
  }

  /** @param {string} selector @param {ParentNode} within @returns {HTMLElement[]} */
  const all = (selector, within = document) => [...within.querySelectorAll(selector)].filter((e) => e instanceof HTMLElement);

  /** @param {Response} response */
  const parse = async (response) => new DOMParser().parseFromString(await response.text(), "text/html");

  /** @param {number} ms */
  const sleep = (ms) => new Promise((done) => setTimeout(done, ms));

  /** Replaces a part, and keeps what a person has focused, opened, scrolled or selected in it. @param {HTMLElement} part @param {HTMLElement} fresh */
  function replace(part, fresh) {
    const selection = getSelection();
    if (part.innerHTML === fresh.innerHTML || (selection && !selection.isCollapsed && part.contains(selection.anchorNode))) return;
    const stops = "a, summary, [tabindex]";
    const name = (/** @type {Element} */ e) => `${e.tagName} ${e.getAttribute("href") ?? (e.querySelector(".matter") ?? e).textContent}`;
    const active = document.activeElement;
    const focused = active && part.contains(active) ? { name: name(active), place: all(stops, part).findIndex((e) => e === active) } : null;
    const scrolled = all(".scroll, .long", part).map((e) => [e.scrollLeft, e.scrollTop]);
    for (const open of all("details[open]", part)) fresh.querySelector(`#${open.id}`)?.setAttribute("open", "");
    part.replaceChildren(...fresh.childNodes);
    all(".scroll, .long", part).forEach((e, i) => e.scrollTo(scrolled[i]?.[0] ?? 0, scrolled[i]?.[1] ?? 0));
    if (!focused) return;
    const now = all(stops, part);
    [now[focused.place], ...now].find((e) => e && name(e) === focused.name)?.focus({ preventScroll: true });
  }

  /** @param {string} className @param {string} textContent */
  const line = (className, textContent) => Object.assign(document.createElement("p"), { className, textContent });

  /** Whatever it is given to hold from now on, no button below it slides under the pointer. @param {HTMLElement} part */
  function keepHeight(part) {
    part.style.height ||= `${part.getBoundingClientRect().height}px`;
  }

  /** Puts an outcome in place of a card's buttons. A note that did not go with it stays. @param {HTMLElement} card @param {Document} from */
  function settle(card, from) {
    const [decision] = all(".decision", card);
    if (!decision || !card.id) return;
    const earlier = [...from.querySelectorAll("template")].find((t) => t.id === `attempt-${card.dataset.attempt}`); // the action may have gone on to another
    const verdict = (earlier?.content ?? from).querySelector(".verdict");
    const { pressed, sent } = card.dataset;
    const note = card.querySelector("textarea")?.value.trim();
    const focused = card.contains(document.activeElement);
    keepHeight(decision);
    card.classList.add("settled");
    card.removeAttribute("id");
    decision.role = "status";
    decision.replaceChildren(verdict ?? line("", "This has changed, and is listed again below."));
    if (sent === "refused") decision.prepend(line("banner alarm lost", `Your “${pressed}” was not recorded: ${verdict?.getAttribute("data-already") ?? "this had changed"}.`));
    if (sent === "unanswered") decision.prepend(line("banner warn lost", `Your “${pressed}” got no answer from the server. The record has this:`));
    if (note && sent !== "taken") decision.append(line("aside", sent === "unanswered" ? "Your note:" : "Your note, which was not recorded:"), line("said", note));
    if (decision.scrollHeight > decision.clientHeight) decision.tabIndex = 0;
    if (focused) card.focus({ preventScroll: true });
  }

  /** Settles a card if its own page no longer has it open. @param {HTMLElement} card */
  async function lookUp(card) {
    const response = await fetch(card.dataset.page ?? "");
    if (!response.ok && response.status !== 404) throw new Error(response.statusText);
    const own = await parse(response);
    if (card.id && !card.ariaBusy && !own.querySelector(`#${card.id}:not(.settled)`)) settle(card, own); // or else it has only been crowded out
  }

  /** The server no longer sends a decided card, so its times are worded here, in the same way. @param {number} now */
  function age(now) {
    for (const time of all("#cards > .settled time")) {
      const seconds = (now - Date.parse(time.getAttribute("datetime") ?? "")) / 1000;
      const [size, unit] = seconds < 120 ? [1, "s"] : seconds < 7200 ? [60, "m"] : seconds < 172_800 ? [3600, "h"] : [86_400, "d"];
      if (seconds >= 1) time.textContent = `${(unit === "d" ? Math.floor : Math.round)(seconds / size)}${unit} ago`;
    }
  }

  /** Cards are only added at the end, and never taken away. @param {Document} fresh */
  async function keepCards(fresh) {
    for (const card of all("#cards > :not(.settled, [aria-busy])")) {
      if (!card.id) continue; // it was decided here meanwhile
      const twin = fresh.querySelector(`#${card.id}:not(.settled)`);
      if (twin) all(".decision > .aside", card).forEach(keepHeight);
      for (const words of twin ? ["time", ".decision > .aside"] : []) card.querySelector(words)?.replaceChildren(twin?.querySelector(words)?.textContent ?? "");
      if (!twin) await lookUp(card);
    }
    const added = all("#cards > *", fresh).filter((card) => !document.getElementById(card.id));
    for (const card of added) {
      card.classList.add("arriving"); // a click that was meant for what it pushes away must not press its button
      setTimeout(() => card.classList.remove("arriving"), 700);
    }
    document.getElementById("cards")?.append(...added);
  }

  async function refresh() {
    const response = await fetch(page.live === undefined ? `${base}/frame` : location.href);
    if (response.status === 401) return location.replace(location.pathname + location.search);
    if (!response.ok) throw new Error(response.statusText);
    const fresh = await parse(response);
    page.pulse = fresh.documentElement.dataset.pulse;
    if (page.live !== undefined) await keepCards(fresh);
    age(Date.parse(response.headers.get("Date") ?? ""));
    const count = /^\(.*?\) /;
    document.title = (count.exec(fresh.title)?.[0] ?? "") + document.title.replace(count, "");
    for (const part of all(page.live === undefined ? "#tally" : ".live")) {
      const twin = fresh.getElementById(part.id);
      if (twin) replace(part, twin);
    }
  }

  /** A hidden tab holds no request open, as a browser allows only six to a server. */
  async function follow() {
    const offline = document.getElementById("offline");
    for (;;) {
      const turn = new AbortController();
      const changed = new Promise((done) => document.addEventListener("visibilitychange", done, { signal: turn.signal }));
      try {
        await Promise.race([changed, document.hidden ? sleep(30_000) : fetch(`${base}/pulse?after=${page.pulse}`, { signal: turn.signal })]);
        turn.abort();
        await refresh();
        offline?.setAttribute("hidden", "");
        await sleep(300); // or a busy agent would have the page drawn without a pause
      } catch {
        turn.abort();
        offline?.removeAttribute("hidden");
        await sleep(2000);
      }
    }
  }

  /** Decides a card without leaving the page. @param {SubmitEvent} event */
  async function decide(event) {
    const form = event.target;
    const card = form instanceof HTMLFormElement && form.closest(".need");
    if (!(card instanceof HTMLElement) || !(form instanceof HTMLFormElement)) return;
    event.preventDefault();
    if (card.ariaBusy) return;
    card.ariaBusy = "true";
    const body = new URLSearchParams([...new FormData(form, event.submitter)].map(([name, value]) => [name, String(value)]));
    let complaint = "The server did not answer, so this may or may not be decided. The card changes if it is.";
    Object.assign(card.dataset, { pressed: event.submitter?.textContent, sent: "unanswered" });
    try {
      const response = await fetch(form.action, { method: "POST", body });
      const answer = await parse(response);
      if (response.status < 500) card.dataset.sent = response.ok ? "taken" : "refused";
      if (response.ok) return settle(card, answer);
      complaint = answer.querySelector("[role=alert] p, p[role=alert]")?.textContent ?? complaint;
    } catch {
      // The complaint says so.
    } finally {
      card.ariaBusy = null;
    }
    form.querySelector(".complaint")?.remove();
    form.append(Object.assign(line("complaint", complaint), { role: "alert", tabIndex: 0 }));
    await lookUp(card).catch(() => {}); // the next refresh tries again
  }

  let going = false;

  /** No key decides anything: a decision is always a button that has the focus. @param {KeyboardEvent} event */
  function press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || (event.target instanceof Element && event.target.matches("input, textarea, select"))) return;
    const after = going;
    going = event.key === "g";
    if (after) {
      all("[data-shortcut]").find((link) => link.dataset.shortcut === event.key)?.click();
    } else if (event.key === "j" || event.key === "k") {
      const items = all("[data-item]");
      const at = items.findIndex((item) => item.contains(document.activeElement));
      items[Math.max(0, at + (event.key === "j" ? 1 : -1))]?.focus();
    } else if (event.key === "?") {
      document.getElementById("keys")?.togglePopover();
    } else if (event.key === "/" && all("[type=search]").length > 0) {
      event.preventDefault();
      all("[type=search]")[0].focus();
    }
  }

  if (page.next !== undefined) {
    goOn();
    addEventListener("storage", goOn); // a login link may be opened in another tab
  }
  if (page.key) stored((s) => s.setItem(keyName, page.key ?? ""));
  addEventListener("DOMContentLoaded", () => {
    document.querySelector("[data-link]")?.closest("form")?.submit();
    if (page.key === undefined) return;
    for (const control of all("[data-scripted]")) control.hidden = false;
    document.addEventListener("keydown", press);
    document.addEventListener("submit", decide);
    // The second click of a double click may land on the page that the first has led to.
    document.addEventListener("click", (event) => {
      if (event.detail > 1 && event.target instanceof Element && event.target.closest("[method=post] button")) event.preventDefault();
    });
    follow();
  });
})();
