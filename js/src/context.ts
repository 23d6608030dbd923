import { createContext } from "preact";
import type { Send, Specs } from "./types";

/**
 * What any component may need. `live` is false on a saved page, where there is no Python.
 * `settled` says that Python has dealt with every command.
 */
export const Session = createContext<{ send: Send; live: boolean; settled: boolean; specs: Specs }>(
  {
    send: () => {},
    live: false,
    settled: true,
    specs: {},
  },
);
