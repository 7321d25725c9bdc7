import js from "@eslint/js";

const nodeGlobals = ["AbortController", "Buffer", "URL", "URLSearchParams", "clearInterval", "console", "performance", "setInterval"];

export default [
  js.configs.recommended,
  { languageOptions: { globals: { process: "readonly" } }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  {
    files: ["clients/**", "test/language/**"],
    languageOptions: { globals: Object.fromEntries(nodeGlobals.map((name) => [name, "readonly"])) },
  },
];
