import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import { after, test } from "node:test";
import { locate } from "../src/locate";
import { write } from "./files";

const root = mkdtempSync(join(tmpdir(), "flake8-jax-"));
after(() => rmSync(root, { recursive: true }));

const inEnvironment = write(join(root, "env/bin/flake8-jax"), "", 0o755);
const onPath = write(join(root, "tools/flake8-jax"), "", 0o755);
const named = write(join(root, "my server"), "", 0o755);
const places = {
  setting: "",
  workspace: root,
  environment: join(root, "env"),
  searchPath: join(root, "tools"),
};

test("the interpreter's environment comes before the PATH", async () => {
  assert.equal(await locate(places), inEnvironment);
  assert.equal(await locate({ ...places, environment: root }), onPath);
  assert.equal(await locate({ ...places, environment: undefined }), onPath);
});

test("the setting decides, even if it is wrong", async () => {
  assert.equal(await locate({ ...places, setting: named }), named);
  assert.equal(await locate({ ...places, setting: "my server" }), named);
  assert.equal(await locate({ ...places, setting: "missing" }), null);
});

test("a relative entry of the PATH is not searched", async () => {
  const searchPath = [relative(".", places.searchPath), root].join(":");
  assert.equal(await locate({ setting: "", searchPath }), null);
});
