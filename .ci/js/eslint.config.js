import js from "@eslint/js";

const nodeGlobals = ["AbortController", "Buffer", "URL", "URLSearchParams", "clearInterval", "console", "performance", "setInterval"];

const browserGlobals = [
  "AbortController", "DOMParser", "Element", "FormData", "HTMLElement", "HTMLFormElement", "URLSearchParams",
  "addEventListener", "document", "fetch", "getSelection", "localStorage", "location", "setTimeout",
];

export default [
  js.configs.recommended,
  { languageOptions: { globals: { process: "readonly" } }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  {
    files: ["clients/**", "test/language/**"],
    languageOptions: { globals: Object.fromEntries(nodeGlobals.map((name) => [name, "readonly"])) },
  },
  {
    files: ["internal/doors/console/**"],
    languageOptions: { sourceType: "script", globals: Object.fromEntries(browserGlobals.map((name) => [name, "readonly"])) },
  },
];
