import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { View } from "vega";
import { Session } from "./context";
import { createView, download, drawWithRoom } from "./drawing";
import { showTooltip } from "./tooltip";
import type { ChartBlock } from "./types";

export function Chart({ block }: { block: ChartBlock }) {
  const spec = useContext(Session).specs[block.spec];
  const holder = useRef<HTMLDivElement>(null);
  const tooltip = useRef<HTMLDivElement>(null);
  const shown = useRef<View | null>(null);
  const [width, setWidth] = useState(0);
  const content = JSON.stringify(block.values);

  useLayoutEffect(() => {
    const element = holder.current as HTMLDivElement;
    // A hidden chart measures 0; it keeps its last drawing.
    const observer = new ResizeObserver(() => setWidth((old) => element.clientWidth || old));
    observer.observe(element);
    return () => {
      observer.disconnect();
      shown.current?.finalize();
    };
  }, []);

  // Before the paint, so that the chart and the figures beside it change in one frame.
  useLayoutEffect(() => {
    if (!spec || width === 0) return;
    let wanted = true;
    const surface = document.createElement("div");
    const view = createView(block, spec, width).initialize(surface);
    view.tooltip((_, event, __, value) => {
      if (tooltip.current?.isConnected) showTooltip(tooltip.current, event, value);
    });
    void drawWithRoom(view, width).then(() => {
      if (!wanted) return view.finalize();
      shown.current?.finalize();
      shown.current = view;
      surface.setAttribute("aria-hidden", "true");
      if (tooltip.current?.isConnected) tooltip.current.togglePopover(false);
      return holder.current?.replaceChildren(surface);
    });
    return () => {
      wanted = false;
    };
  }, [block.spec, content, width]);

  return (
    <figure class="sw-chart">
      <figcaption>
        <span>{block.title}</span>
        {(["svg", "png"] as const).map((format) => (
          <button
            key={format}
            type="button"
            aria-label={`Save ${block.title || "chart"} as ${format.toUpperCase()}`}
            onClick={() => shown.current && download(shown.current, block.title, format)}
          >
            {format.toUpperCase()}
          </button>
        ))}
      </figcaption>
      <div ref={holder} class="sw-drawing" role="img" aria-label={block.alt} />
      <div ref={tooltip} class="sw-tooltip" popover="manual" role="tooltip" />
    </figure>
  );
}
