import { delimiter, isAbsolute, join, resolve } from "node:path";
import which from "which";

export interface Places {
  /** The setting `flake8-jax.path`, which may be empty. */
  setting: string;
  /** Where a relative setting starts. */
  workspace?: string;
  /** The root of the selected interpreter's environment. */
  environment?: string;
  searchPath?: string;
}

/** The server's program, or null. A setting that names no program is not passed over. */
export function locate({ setting, workspace, environment, searchPath }: Places) {
  if (setting) {
    return which(resolve(workspace ?? "", setting), { nothrow: true });
  }
  const own = environment ? [join(environment, "bin"), join(environment, "Scripts")] : [];
  // A relative entry would mean another folder once the server starts in the workspace.
  const shared = (searchPath ?? "").split(delimiter).filter(isAbsolute);
  return which("flake8-jax", { path: [...own, ...shared].join(delimiter), nothrow: true });
}
