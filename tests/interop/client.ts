// Lists and calls a server's tools with the official TypeScript clients, and prints what they got.
// The one argument is a JSON array of jobs; tests/e2e/runtime/interop.rs makes it and checks the output.

import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport as SseV1 } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

interface Job {
  client: "1.x" | "2.x";
  era: "legacy" | "modern";
  transport: "stdio" | "http" | "sse";
  // A URL, or a program.
  target: string;
  args: string[];
  calls: { name: string; arguments: Record<string, unknown> }[];
}

const identity = { name: "typescript-client", version: "1.0.0" };

async function connectV1({ transport, target, args }: Job): Promise<ClientV1> {
  const client = new ClientV1(identity);
  const open = {
    stdio: () => new StdioV1({ command: target, args }),
    http: () => new HttpV1(new URL(target)),
    sse: () => new SseV1(new URL(target)),
  };
  await client.connect(open[transport]());
  return client;
}

async function connectV2({ era, transport, target, args }: Job): Promise<v2.Client> {
  const mode = era === "modern" ? "auto" : "legacy";
  const client = new v2.Client(identity, { versionNegotiation: { mode } });
  const open = {
    stdio: () => new StdioV2({ command: target, args }),
    http: () => new v2.StreamableHTTPClientTransport(new URL(target)),
    sse: () => new v2.SSEClientTransport(new URL(target)),
  };
  await client.connect(open[transport]());
  return client;
}

async function run(job: Job): Promise<object> {
  const client = job.client === "1.x" ? await connectV1(job) : await connectV2(job);
  const era = client instanceof v2.Client ? client.getProtocolEra() : "legacy";
  // Listing first makes the client check each result against its tool's output schema.
  const { tools } = await client.listTools();
  const results: object[] = [];
  for (const call of job.calls) {
    const { content, structuredContent, isError } = await client.callTool(call);
    results.push({ content, structuredContent, isError });
  }
  await client.close();
  return { era, tools: tools.map((tool) => tool.name), results };
}

const jobs: Job[] = JSON.parse(process.argv[2]);
for (const job of jobs) {
  console.log(JSON.stringify(await run(job)));
}
