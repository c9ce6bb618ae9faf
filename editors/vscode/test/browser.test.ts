/** Needs the built extension, and `code-server`, `chromium` and `flake8-jax` on the PATH. */

import assert from "node:assert/strict";
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import which from "which";
import { write } from "./files";
import { browse, openFile, PATIENCE, runCommand, serve } from "./workbench";

const home = mkdtempSync(join(tmpdir(), "flake8-jax-"));
after(() => rmSync(home, { recursive: true, maxRetries: 5 }));

const project = join(home, "project");
const read = (path: string) => readFileSync(path, "utf8");
const example = (name: string) => write(join(project, name), read(`../../examples/${name}`));

/** A server that leaves a mark when it starts. Returns whether it has. */
function markingServer(path: string): () => boolean {
  write(path, `#!/bin/sh\ntouch "$0.started"\nexec "${which.sync("flake8-jax")}" "$@"\n`, 0o755);
  return () => existsSync(`${path}.started`);
}

function notebook(...sources: string[]) {
  const cell = { cell_type: "code", metadata: {}, outputs: [], execution_count: null };
  const metadata = { language_info: { name: "python" } };
  const cells = sources.map((source) => ({ ...cell, source }));
  return { cells, metadata, nbformat: 4, nbformat_minor: 4 };
}

/** Stands in for Microsoft's Python extension, with an interpreter selected in `environment`. */
function installPythonStandIn(environment: string): void {
  const folder = join(home, "extensions/ms-python.python-1.0.0");
  const manifest = { publisher: "ms-python", name: "python", version: "1.0.0", main: "main.js" };
  write(join(folder, "package.json"), {
    ...manifest,
    engines: { vscode: "^1.93.0" },
    activationEvents: [],
  });
  write(
    join(folder, "main.js"),
    `exports.activate = () => ({ environments: {
      getActiveEnvironmentPath: () => ({}),
      resolveEnvironment: async () => ({ executable: { sysPrefix: ${JSON.stringify(environment)} } }),
      onDidChangeActiveEnvironmentPath: () => ({ dispose() {} }),
    } });`,
  );
}

async function until(condition: () => boolean): Promise<void> {
  const deadline = Date.now() + PATIENCE;
  while (!condition()) {
    assert.ok(Date.now() < deadline, `never came true: ${condition}`);
    await setTimeout(100);
  }
}

test("the extension in VS Code", { timeout: 5 * PATIENCE }, async (t) => {
  const [keys, timing] = [example("key_reuse.py"), example("timing_without_wait.py")];
  const book = write(
    join(project, "speed.ipynb"),
    notebook("import jax.numpy as jnp\nx = jnp.ones(9)", "%timeit jnp.sin(x)"),
  );
  const namedHasStarted = markingServer(join(project, ".vscode/server"));
  const selectedHasStarted = markingServer(join(home, "env/bin/flake8-jax"));
  const setPath = (path: string) =>
    write(join(project, ".vscode/settings.json"), { "flake8-jax.path": path });
  setPath(".vscode/server");
  installPythonStandIn(join(home, "env"));

  const documented = read("../../docs/editors.md").match(/```json\n([^`]*OnSave[^`]*)```/);
  const address = await serve(t, home, JSON.parse(documented?.[1] ?? ""));
  const page = await browse(t, `${address}?folder=${project}`);
  const squiggle = page.locator(".squiggly-warning").first();

  /** Each step builds on the last, so the first failure ends the test. */
  async function step(name: string, action: () => Promise<void>) {
    await action().catch(async (cause) => {
      await page.screenshot({ path: "dist/failure.png" });
      cpSync(join(home, "data/logs"), "dist/logs", { recursive: true });
      throw new Error(`${name}: ${cause} (see dist/failure.png and dist/logs)`);
    });
    t.diagnostic(name);
  }

  await step("nothing starts until the workspace is trusted", async () => {
    await openFile(page, "key_reuse.py");
    await page.locator(".statusbar").getByText("Restricted Mode").click();
    const trust = page.getByRole("button", { name: /^Trust\b/ }).first();
    await trust.waitFor();
    await setTimeout(5000); // nothing marks the moment at which it would have started
    assert.ok(!namedHasStarted() && !selectedHasStarted());
    await trust.click();
    await page.getByText("You trust this folder").first().waitFor();
    await runCommand(page, "View: Close All Editors");
    await until(namedHasStarted);
  });

  await step("a finding appears", async () => {
    await openFile(page, "key_reuse.py");
    await squiggle.waitFor();
    await runCommand(page, "Go to Next Problem (Error, Warning, Info)");
    await page.locator(".marker-widget", { hasText: "JAX401" }).waitFor();
    await page.keyboard.press("Escape");
    await runCommand(page, "Show or Focus Hover");
    const hover = page.locator(".monaco-hover", { hasText: "flake8-jax rule JAX401" });
    await hover.getByText("Quick Fix").waitFor();
    await page.screenshot({ path: "dist/vscode.png" });
    await page.keyboard.press("Escape");
  });

  await step("its quick fix applies", async () => {
    const before = read(keys);
    await runCommand(page, "Quick Fix...");
    await page.locator(".action-widget", { hasText: "JAX401" }).waitFor();
    await page.keyboard.press("Enter");
    await squiggle.waitFor({ state: "detached" });
    await page.keyboard.press("Control+s");
    await until(() => ![before, ""].includes(read(keys)));
    assert.doesNotMatch(read(keys), /noqa/);
  });

  await step("saving applies the safe fixes", async () => {
    await openFile(page, "timing_without_wait.py");
    await squiggle.waitFor();
    await page.keyboard.press("Control+s");
    await until(() => read(timing).includes("block_until_ready("));
  });

  await step("a notebook's cell has a finding, which saving fixes", async () => {
    await openFile(page, "speed.ipynb");
    await page.locator(".notebookOverlay .squiggly-warning").first().waitFor();
    await page.keyboard.press("Control+s");
    await until(() => read(book).includes("%timeit jax.block_until_ready(jnp.sin(x))"));
  });

  await step("it says what to install", async () => {
    const advice = page.locator(".notifications-toasts", { hasText: '".[lsp]"' });
    setPath("missing");
    await advice.getByText("names no program").waitFor();
    write(join(project, ".vscode/broken"), "#!/bin/sh\nexit 2\n", 0o755);
    setPath(".vscode/broken");
    await advice.getByText("lacks its lsp extra").waitFor();
  });

  await step("without a setting, it uses the selected interpreter's server", async () => {
    setPath("");
    await until(selectedHasStarted);
  });
});
