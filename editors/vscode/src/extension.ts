import { execFile } from "node:child_process";
import { PVSC_EXTENSION_ID, PythonExtension } from "@vscode/python-extension";
import * as vscode from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import { locate } from "./locate";

const NAME = "flake8-jax";
const ADVICE =
  'In a clone of flake8-jax, run pip install ".[lsp]" with the selected interpreter, ' +
  "or set flake8-jax.path.";
const PROBE_MILLISECONDS = 30_000;
const DOCUMENTS = [
  { language: "python", scheme: "file" },
  { language: "python", scheme: "untitled" },
  { language: "python", scheme: "vscode-notebook-cell" },
  { language: "markdown", scheme: "file" }, // for MyST notebooks
];

let client: LanguageClient | undefined;

/** VS Code calls this only in a trusted workspace: see `capabilities` in package.json. */
export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel(NAME, { log: true });
  const hasPython = vscode.extensions.getExtension(PVSC_EXTENSION_ID);
  const python = hasPython && (await PythonExtension.api());

  // One at a time, so that two quick changes do not leave two servers running.
  let queue = Promise.resolve();
  const restart = () => {
    queue = queue
      .then(deactivate)
      .then(() => start(python, log))
      .catch((error) => log.error(error));
  };

  context.subscriptions.push(
    log,
    vscode.commands.registerCommand(`${NAME}.restart`, restart),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration(NAME)) restart();
    }),
  );
  if (python) {
    context.subscriptions.push(python.environments.onDidChangeActiveEnvironmentPath(restart));
  }
  restart();
}

export async function deactivate(): Promise<void> {
  const old = client;
  client = undefined;
  // A server that does not answer in time is ended all the same.
  await old?.dispose().catch(() => {});
}

async function start(python: PythonExtension | undefined, log: vscode.LogOutputChannel) {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
  const setting = vscode.workspace.getConfiguration(NAME).get("path", "");
  const interpreter = await python?.environments.resolveEnvironment(
    python.environments.getActiveEnvironmentPath(folder),
  );
  const command = await locate({
    setting,
    workspace: folder?.fsPath,
    environment: interpreter?.executable.sysPrefix,
    searchPath: process.env.PATH,
  });
  if (!command) {
    advise(setting ? "flake8-jax.path names no program." : "flake8-jax is not installed.");
    return;
  }
  if (await lacksExtra(command)) {
    advise(`${command} lacks its lsp extra.`);
    return;
  }

  log.info(`Starting ${command}`);
  const options = { documentSelector: DOCUMENTS, outputChannel: log };
  client = new LanguageClient(NAME, { command, args: ["server"] }, options);
  // Not awaited: a server that never answers must not hold up the next restart.
  await client.start();
}

/** Asked beforehand, since the client would only say that the server keeps crashing. */
function lacksExtra(command: string): Promise<boolean> {
  return new Promise((resolve) => {
    const options = { timeout: PROBE_MILLISECONDS };
    execFile(command, ["server"], options, (error) => resolve(error?.code === 2)).stdin?.end();
  });
}

async function advise(problem: string): Promise<void> {
  if (await vscode.window.showWarningMessage(`${problem} ${ADVICE}`, "Try Again")) {
    await vscode.commands.executeCommand(`${NAME}.restart`);
  }
}
