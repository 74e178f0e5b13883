import js from "@eslint/js";
import globals from "globals";

const parsesMarkup = [
  "innerHTML",
  "outerHTML",
  "insertAdjacentHTML",
  "setHTMLUnsafe",
  "createContextualFragment",
  "write",
];

export default [
  { ignores: [".*/", "build*/"] },
  js.configs.recommended,
  {
    files: ["controller/console/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...parsesMarkup.map((property) => ({ property, message: "Make nodes with dom.js, so that text stays text." })),
      ],
    },
  },
];
