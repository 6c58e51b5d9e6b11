export default {
  // Relative, because a host application may mount the routes under a prefix.
  base: './',
  logLevel: 'warn',
  build: {
    outDir: '../../dist/console',
    emptyOutDir: true,
    assetsInlineLimit: 0,
    modulePreload: { polyfill: false },
    license: { fileName: 'LICENSES.md' },
    rolldownOptions: {
      // The router and the cache mark their modules "use client", which means nothing without a server that renders.
      checks: { moduleLevelDirective: false },
      // The contract keeps its constants beside its schemas. This drops the schemas, and TypeBox with them.
      treeshake: {
        manualPureFunctions: ['Type', 'anyObject', 'closed', 'label', 'nullable', 'oneOf', 'Order'],
        propertyReadSideEffects: false,
        moduleSideEffects: (id) => !/[\\/](?:typebox|contract)[\\/]/.test(id),
      },
    },
  },
};
