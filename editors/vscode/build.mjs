import { build } from "esbuild";

const common = { bundle: true, target: "es2022", logLevel: "warning" };

await Promise.all([
  build({
    ...common,
    entryPoints: ["src/extension/extension.ts"],
    outdir: "dist",
    platform: "node",
    external: ["vscode"],
    minify: true,
    keepNames: true,
  }),
  build({
    ...common,
    entryPoints: {
      chat: "src/webview/chat/main.tsx",
      jobs: "src/webview/jobs/main.tsx",
      style: "src/webview/styles/index.css",
    },
    outdir: "dist",
    loader: { ".ttf": "file" },
    assetNames: "[name]",
    minify: true,
  }),
]);
