// Bundles the console, and writes its files as a list for src/server/console.cpp: node build.mjs OUTPUT
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, extname } from "node:path";
import process from "node:process";
import { build } from "esbuild";

const MEDIA_TYPES = {
  ".html": "text/html",
  ".js": "text/javascript",
  ".css": "text/css",
  ".svg": "image/svg+xml",
};

const { outputFiles } = await build({
  entryPoints: ["src/main.tsx", "src/icon.svg"],
  entryNames: "[name]-[hash]",
  loader: { ".svg": "copy" },
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2022",
  outdir: "dist",
  write: false,
});
const files = outputFiles.map(({ path, text }) => ({
  name: basename(path),
  text,
}));
const page = readFileSync("src/index.html", "utf8").replace(
  /\{(\.\w+)\}/g,
  (_, ending) => files.find(({ name }) => name.endsWith(ending)).name,
);

// Octal escapes end by themselves, and a question mark could begin a trigraph.
function literal(text) {
  const escaped = (byte) => `\\${byte.toString(8).padStart(3, "0")}`;
  const plain = (byte) => byte >= 32 && byte < 127 && !'"\\?'.includes(String.fromCharCode(byte));
  const letters = Array.from(new TextEncoder().encode(text), (byte) =>
    plain(byte) ? String.fromCharCode(byte) : escaped(byte),
  );
  return `"${letters.join("")}"sv`;
}

const rows = [{ name: "index.html", text: page }, ...files].map(
  ({ name, text }) =>
    `File{.name = "${name}", .media_type = "${MEDIA_TYPES[extname(name)]}; charset=utf-8", .content = ${literal(text)}},\n`,
);
mkdirSync(dirname(process.argv[2]), { recursive: true });
writeFileSync(process.argv[2], `// NOLINTBEGIN\n${rows.join("")}// NOLINTEND\n`);
