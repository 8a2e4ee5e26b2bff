// What every page has: tables and the choice of theme.

import { enableTables } from "./tables.js";

export const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

const root = document.documentElement;
root.classList.add("scripted");
enableTables();
document.querySelector(".theme").addEventListener("click", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : systemIsDark.matches;
  root.dataset.theme = isDark ? "light" : "dark";
  dispatchEvent(new Event("themechange"));
});
