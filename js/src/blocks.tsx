import { useState } from "preact/hooks";
import { Chart } from "./chart";
import { Controls, Range } from "./controls";
import type { Block, FramesBlock, TableBlock } from "./types";

function Table({ block }: { block: TableBlock }) {
  const align = (column: number) => (block.columns[column]?.numeric ? "sw-number" : undefined);
  return (
    <div class="sw-table" role="group" aria-label={block.caption} tabIndex={0}>
      <table aria-label={block.caption}>
        <thead>
          <tr>
            {block.columns.map(({ label }, column) => (
              <th key={column} scope="col" class={align(column)}>
                {label}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {block.rows.map((row, index) => (
            <tr key={index} aria-current={block.highlight.includes(index) || undefined}>
              {row.map((text, column) => (
                <td
                  key={column}
                  class={align(column)}
                  title={text}
                  data-label={block.columns[column]?.label}
                >
                  {text}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Code({ text }: { text: string }) {
  const [copied, setCopied] = useState("");
  const copy = () => navigator.clipboard.writeText(text).then(() => setCopied(text));
  return (
    <div class="sw-code">
      <pre>
        <code>{text}</code>
      </pre>
      {/* Browsers offer the clipboard only to secure pages. */}
      {isSecureContext && (
        <button type="button" onClick={copy}>
          {copied === text ? "Copied" : "Copy"}
        </button>
      )}
    </div>
  );
}

/** A slider over content that Python computed beforehand, so it also works on a saved page. */
function Frames({ block }: { block: FramesBlock }) {
  const [moved, setMoved] = useState<number | null>(null);
  const index = Math.min(moved ?? block.start, block.frames.length - 1);
  return (
    <div class="sw-stack sw-frames">
      <Range label={block.label} options={block.labels} index={index} onInput={setMoved} />
      <Blocks blocks={block.frames[index] ?? []} />
    </div>
  );
}

function One({ block }: { block: Block }) {
  switch (block.type) {
    case "text":
      return <p class={`sw-${block.tone}`}>{block.text}</p>;
    case "note":
      return (
        <p class="sw-note" data-serious={block.serious}>
          {block.text}
        </p>
      );
    case "tiles":
      return (
        <dl class="sw-tiles">
          {block.tiles.map(({ label, value, detail }) => (
            <div key={label}>
              <dt>{label}</dt>
              <dd class="sw-value">{value}</dd>
              <dd>{detail}</dd>
            </div>
          ))}
        </dl>
      );
    case "row":
      return (
        <div class="sw-row">
          <Blocks blocks={block.blocks} />
        </div>
      );
    case "details":
      return (
        <details>
          <summary>{block.summary}</summary>
          <div class="sw-stack">
            <Blocks blocks={block.blocks} />
          </div>
        </details>
      );
    case "controls":
      return <Controls controls={block.controls} />;
    case "code":
      return <Code text={block.text} />;
    case "table":
      return <Table block={block} />;
    case "chart":
      return <Chart block={block} />;
    case "frames":
      return <Frames block={block} />;
  }
}

export function Blocks({ blocks }: { blocks: Block[] }) {
  // Keyed by rank within a type, so that a chart stays on screen when a note appears above it.
  const seen = new Map<string, number>();
  return (
    <>
      {blocks.map((block) => {
        const rank = (seen.get(block.type) ?? 0) + 1;
        seen.set(block.type, rank);
        return <One key={`${block.type}${rank}`} block={block} />;
      })}
    </>
  );
}
