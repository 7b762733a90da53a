import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

// These files predate the linter. Remove one from the list when it is rewritten; add none.
const UNLINTED_FILES = [
  "static/console/forms.js",
  "static/console/live.js",
  "static/console/main.js",
  "static/console/map.js",
  "static/console/server.js",
  "static/console/upload.js",
  "static/map/borders.js",
  "static/map/built-in.js",
  "static/map/guess-map.js",
  "static/map/positions.js",
  "static/map/towns.js",
  "static/report/card.js",
  "static/report/gallery.js",
  "static/report/map.js",
  "static/worker/drafts.js",
  "static/worker/header.js",
  "static/worker/join.js",
  "static/worker/main.js",
  "static/worker/page.js",
  "static/worker/preview.js",
  "static/worker/screens/background.js",
  "static/worker/screens/between.js",
  "static/worker/screens/comment.js",
  "static/worker/screens/consent.js",
  "static/worker/screens/tutorial.js",
  "static/worker/server.js",
  "static/worker/task/boxes.js",
  "static/worker/task/cues.js",
  "static/worker/task/feedback.js",
  "static/worker/task/incident.js",
  "static/worker/task/placing.js",
  "static/worker/task/player.js",
  "static/worker/task/search.js",
  "static/worker/task/step.js",
  "static/worker/task/uploader-text.js",
  "static/worker/texts.js",
];

export default defineConfig([
  globalIgnores([".venv/", "build/", "demo-study/", "geobaseline/", ...UNLINTED_FILES]),
  js.configs.recommended,
  {
    languageOptions: { globals: { ...globals.browser, L: "readonly" } },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
]);
