import type { TestProject } from 'vitest/node';
import { findPostgres } from './find-postgres.ts';
import { embeddedTemplate, postgresTemplate } from './templates.ts';

declare module 'vitest' {
  interface ProvidedContext {
    postgresUrl: string | undefined;
    postgresTemplate: string | undefined;
    embeddedTemplate: string;
  }
}

export default async function setUp(project: TestProject) {
  const postgres = process.env.TEST_DATABASE_URL === 'embedded' ? undefined : await findPostgres();
  console.log(`Testing on ${postgres?.source ?? 'the embedded database. Set TEST_DATABASE_URL to skip nothing'}.`);
  project.provide('embeddedTemplate', await embeddedTemplate());
  const template = postgres && (await postgresTemplate(postgres.url));
  project.provide('postgresUrl', postgres?.url);
  project.provide('postgresTemplate', template?.name);
  return async () => {
    await template?.drop();
    await postgres?.stop();
  };
}
