// The operator's key, which lasts as long as the tab.

const KEY = "tasan-key";
/**
 * A duplicated tab, and a page that the browser kept for its Back button, each have their own copy of the session
 * storage. So a sign-out leaves a mark in the local storage, which all share, and a key counts only beside that mark.
 */
const LAST_SIGN_OUT = "tasan-last-sign-out";

export const key = {
  get() {
    if (sessionStorage.getItem(LAST_SIGN_OUT) !== localStorage.getItem(LAST_SIGN_OUT)) key.forget();
    return sessionStorage.getItem(KEY);
  },

  /** @param {string} value */
  set(value) {
    key.forget();
    sessionStorage.setItem(KEY, value);
    const mark = localStorage.getItem(LAST_SIGN_OUT);
    if (mark) sessionStorage.setItem(LAST_SIGN_OUT, mark);
  },

  forget() {
    sessionStorage.removeItem(KEY);
    sessionStorage.removeItem(LAST_SIGN_OUT);
  },

  forgetEverywhere() {
    localStorage.setItem(LAST_SIGN_OUT, String(Date.now()));
    key.forget();
  },
};
