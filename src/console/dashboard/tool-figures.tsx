import { Link } from '@tanstack/react-router';
import type { ReactNode } from 'react';
import type { Stats } from '../../contract/stats.ts';
import { count, duration, percent } from '../ui/format.ts';
import { Meter } from '../ui/values.tsx';
import { Table } from '../ui/table.tsx';
import { Text } from '../ui/text.tsx';

export function ToolFigures({ tools, since }: Pick<Stats, 'tools' | 'since'>): ReactNode {
  const slowest = Math.max(0.001, ...tools.map((tool) => tool.latency_ms.p95 ?? 0));
  const latency = (milliseconds: number | null): ReactNode =>
    milliseconds === null ? null : (
      <Meter look="running" fraction={milliseconds / slowest}>
        {duration(milliseconds)}
      </Meter>
    );
  return (
    <Table
      label="Figures by tool"
      rows={tools}
      keyOf={(tool) => tool.tool_name}
      columns={{
        Tool: ({ tool_name }) => (
          <Link to="/calls" search={{ tool_name, since }}>
            <Text>{tool_name}</Text>
          </Link>
        ),
        Calls: (tool) => count(tool.calls),
        Success: ({ success_rate: rate }) =>
          rate === null ? null : (
            <Meter look="succeeded" fraction={rate}>
              {percent(rate)}
            </Meter>
          ),
        'Median run time': (tool) => latency(tool.latency_ms.p50),
        'p95 run time': (tool) => latency(tool.latency_ms.p95),
        'Median decision': (tool) => (tool.decisions === 0 ? null : duration(tool.decision_ms.p50)),
      }}
    />
  );
}
