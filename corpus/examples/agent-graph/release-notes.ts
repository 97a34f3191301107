import { type AgentGraph, promptHandle, runGraph } from '@tangle-network/agent-runtime/kernel'

const WRITERS = ['features-writer', 'fixes-writer'] as const

const agent = (id: string, systemPrompt: string, tools: Record<string, boolean> = {}) => ({
  id,
  profile: {
    name: id,
    harness: 'cli-base',
    model: { provider: 'acme', default: 'acme-large' },
    prompt: { systemPrompt },
    tools,
  },
})

export const releaseNotes: AgentGraph = {
  nodes: [
    agent('editor', 'Have each section written, and join them once the facts hold.', {
      agent_runtime_coordination_spawn_worker: true,
    }),
    ...WRITERS.map((id) => agent(id, 'Write your section from the merged pull requests.')),
    agent('fact-checker', 'Report each claim that no pull request supports.'),
  ],
  edges: [
    ...WRITERS.map((to) => ({
      kind: 'delegates' as const,
      from: 'editor',
      to,
      directive: promptHandle('delegates/worker-brief/v1'),
      maxTraversals: 2,
    })),
    {
      kind: 'analyzes',
      analyst: 'fact-checker',
      over: [...WRITERS],
      to: 'editor',
      directive: promptHandle('analyzes/findings-report/v1'),
    },
  ],
  deliverable: {
    describe: 'Release notes with a section for features and one for fixes',
    check: (out) => typeof out === 'string' && out.includes('## Features') && out.includes('## Fixes'),
  },
  budget: { maxIterations: 100, maxTokens: 200_000, deadlineMs: 30 * 60_000 },
}

export const write = (backend: Backend) =>
  runGraph(releaseNotes, { backend, maxTurns: 12, perWorker: { maxIterations: 10, maxTokens: 20_000 } })
