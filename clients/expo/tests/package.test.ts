import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

import { expect, test } from "vitest";

test("the packed package carries the project's licences", () => {
  const listing = execFileSync("npm", ["pack", "--dry-run", "--json"], { encoding: "utf8" });
  for (const name of ["LICENSE-APACHE", "LICENSE-MIT"]) {
    expect(listing).toContain(`"path": "${name}"`);
    // Copies, because npm packs no symbolic link.
    expect(readFileSync(name, "utf8")).toBe(readFileSync(`../../${name}`, "utf8"));
  }
});
