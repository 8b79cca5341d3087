// Vitest is the user's dependency, not ours. This is the little of it that the hook uses.
declare module "vitest" {
  interface Context {
    task: { name: string; timeout?: number; result?: { state: string } };
    onTestFinished(handler: () => void): void;
  }
  export const vi: Record<string, unknown>;
  export function beforeEach(hook: (context: Context) => void): void;
  export function afterAll(hook: () => void): void;
}
