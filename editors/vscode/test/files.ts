import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

/** Writes text, or anything else as JSON, and returns the path. */
export function write(path: string, content: unknown, mode?: number): string {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, typeof content === "string" ? content : JSON.stringify(content), { mode });
  return path;
}
