import js from '@eslint/js';
import typescript from 'typescript-eslint';

export default typescript.config(
    js.configs.recommended,
    {
        files: ['**/*.ts'],
        extends: [typescript.configs.recommendedTypeChecked],
        languageOptions: { parserOptions: { projectService: true } },
    },
    {
        files: ['**/*.mjs'],
        languageOptions: {
            globals: Object.fromEntries(
                Object.getOwnPropertyNames(globalThis).map((name) => [name, 'readonly']),
            ),
        },
    },
);
