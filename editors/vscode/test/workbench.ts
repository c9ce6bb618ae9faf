/** Real VS Code, served on loopback by code-server and shown in a headless Chromium. */

import { execFileSync, spawn } from "node:child_process";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { chromium, type Page } from "playwright-core";
import which from "which";
import { write } from "./files";

export const PATIENCE = 120_000;

const SETTINGS = {
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "extensions.autoCheckUpdates": false,
  "files.autoSave": "off",
  "git.enabled": false,
  "json.schemaDownload.enable": false,
  "npm.fetchOnlinePackageInfo": false,
  "security.workspace.trust.startupPrompt": "never",
  "telemetry.telemetryLevel": "off",
  "workbench.editor.useModal": "off",
  "workbench.enableExperiments": false,
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.startupEditor": "none",
};

/** Installs the built extension under `home`, and returns the address that VS Code is served at. */
export async function serve(t: TestContext, home: string, settings: object): Promise<string> {
  write(join(home, "data/User/settings.json"), { ...SETTINGS, ...settings });
  const env = { PATH: process.env.PATH, HOME: home, EXTENSIONS_GALLERY: "{}" };
  const options = [
    ...["--user-data-dir", join(home, "data"), "--extensions-dir", join(home, "extensions")],
    ...["--auth", "none", "--bind-addr", "127.0.0.1:0"],
    ...["--disable-telemetry", "--disable-update-check", "--disable-proxy"],
  ];
  const install = [...options, "--install-extension", "flake8-jax.vsix"];
  execFileSync("code-server", install, { env, timeout: PATIENCE });

  // In a process group of its own, so that all that it starts ends with it.
  const server = spawn("code-server", options, { env, detached: true });
  t.after(() => server.pid && process.kill(-server.pid, "SIGKILL"));
  server.stderr.resume();
  return new Promise((resolve, reject) => {
    server.on("exit", () => reject(new Error("code-server stopped")));
    createInterface(server.stdout).on("line", (line) => {
      const address = line.match(/listening on (http:\S+)/)?.[1];
      if (address) resolve(address);
    });
  });
}

export async function browse(t: TestContext, address: string): Promise<Page> {
  const browser = await chromium.launch({
    executablePath: await which("chromium"),
    // No name resolves, so that neither the page nor the browser can reach another host.
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--disable-gpu"],
  });
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1100, height: 560 } });
  page.setDefaultTimeout(PATIENCE);
  await page.goto(address);
  return page;
}

export async function openFile(page: Page, name: string): Promise<void> {
  await page.locator(".explorer-folders-view").getByRole("treeitem", { name }).dblclick();
  await page.locator(".tab.active", { hasText: name }).waitFor();
}

export async function runCommand(page: Page, title: string): Promise<void> {
  await page.keyboard.press("F1");
  await page.locator(".quick-input-box input").fill(`>${title}`);
  await page.locator(".quick-input-list").getByText(title, { exact: true }).first().click();
}
