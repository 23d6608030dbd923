// Builds the bundles that the Python package ships, and the licence notices of what is in them.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = "../shiftwidgets/widgets/static";
const common = { bundle: true, minify: true, legalComments: "none", target: "es2022" };

const styles = await build({ ...common, entryPoints: ["src/styles/widget.css"], write: false });
const { metafile } = await build({
  ...common,
  entryPoints: ["src/runtime.ts", "src/loader.ts", "src/styles/report.css"],
  entryNames: "[name]",
  define: { WIDGET_CSS: JSON.stringify(styles.outputFiles[0].text) },
  format: "esm",
  metafile: true,
  outdir,
});

const folders = Object.keys(metafile.inputs).flatMap(
  (path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const notices = [...new Set(folders)].sort().map((folder) => {
  const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
  const files = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
  const texts = files.sort().map((file) => readFileSync(`${folder}/${file}`, "utf8").trim());
  return [`${name} ${version} (${license})`, ...texts].join("\n\n").replaceAll("\r", "");
});
writeFileSync(`${outdir}/LICENSES.txt`, `${notices.join(`\n\n${"-".repeat(72)}\n\n`)}\n`);
