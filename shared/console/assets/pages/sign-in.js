import { h } from "../dom.js";
import { key } from "../key.js";
import { brand, note } from "../parts/basics.js";

/**
 * @param {string | undefined} problem
 * @param {() => unknown} proceed
 */
export function signIn(problem, proceed) {
  const input = h("input", {
    id: "key",
    type: "password",
    required: true,
    autocomplete: "current-password",
    pattern: "\\s*[!-~]+\\s*",
    title: "A key has only ASCII letters, digits and punctuation.",
  });
  // After a failure that was not the key's fault, one press tries again.
  input.value = key.get() ?? "";
  const form = h(
    "form",
    { class: "card" },
    brand(),
    h("h1", {}, "Sign in to the console"),
    h("label", { for: "key" }, "API key"),
    input,
    problem && h("p", { class: "error", role: "alert" }, problem),
    h("button", { class: "primary" }, "Sign in"),
    note("The key stays in this tab and is sent only to ", location.host, "."),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    key.set(input.value.trim());
    proceed();
  });
  return h("main", { class: "sign-in" }, form);
}
