// The page's words in the chosen language.

import en from "./locales/en.js";
import zhCN from "./locales/zh-CN.js";

export const LANGUAGES = { en: "English", "zh-CN": "简体中文" };
const WORDS = { en, "zh-CN": zhCN };

export let language = "en";

/** The address decides, then an earlier choice, then the browser. */
export function chooseLanguage(asked) {
  const preferred = navigator.languages.find((tag) => /^(zh|en)\b/.test(tag));
  const wishes = [asked, localStorage.getItem("lang"), preferred?.startsWith("zh") && "zh-CN"];
  language = wishes.find((wish) => Object.hasOwn(WORDS, wish)) ?? "en";
  document.documentElement.lang = language;
}

/** A phrase, with each `{name}` filled in. `{n|call|calls}` picks a word by the number. */
export function t(key, values = {}) {
  return WORDS[language][key].replace(/\{(\w+)(?:\|(.*?)\|(.*?))?\}/g, (_, name, one, many) => {
    const value = values[name];
    if (one !== undefined) return value === 1 ? one : many;
    return typeof value === "number" ? value.toLocaleString(language) : value;
  });
}

/** The word for one of the store's codes. One that this page does not know stays as it is. */
export function wordFor(kind, code) {
  return Object.hasOwn(WORDS[language], `${kind}.${code}`) ? t(`${kind}.${code}`) : code;
}
