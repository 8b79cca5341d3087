import * as vitest from "vitest";
import load from "./load.js";

load("index");
load("vitest").hook(vitest);
