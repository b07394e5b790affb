import js from '@eslint/js';

export default [
  js.configs.recommended,
  {
    rules: {
      // tsc does this better, since it knows the globals.
      'no-undef': 'off',
      'no-var': 'error',
      'prefer-const': 'error',
    },
  },
  // These are pasted into a harness.
  { files: ['backend/js/*'], languageOptions: { sourceType: 'script' } },
];
