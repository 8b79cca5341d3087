import * as vitest from "vitest";
import "./index.js";
import runner from "./vitest.js";

runner.hook(vitest);
