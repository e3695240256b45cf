site_name: fedvol
site_description: Federated data valuation
use_directory_urls: false # so that the site also opens from a folder
theme:
  font: false # no request to another host
  features: [navigation.sections, navigation.footer, content.code.copy]
nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Guides:
      - guides/provider.md
      - guides/privacy-officer.md
      - guides/hospitals.md
      - guides/buying.md
      - guides/operator.md
      - guides/console.md
      - guides/databases.md
      - guides/networks.md
      - guides/enclave.md
      - guides/deploy.md
      - guides/recovery.md
      - guides/python.md
  - How a study works:
      - explanation/security.md
      - explanation/method.md
      - explanation/private-variety.md
      - explanation/prediction.md
      - explanation/integrity.md
      - privacy.md
      - architecture.md
  - Trusted studies:
      - trusted/summaries.md
      - trusted/risks.md
      - trusted/example.md
      - trusted/worked-example.md
      - trusted/merging.md
      - trusted/accuracy.md
  - Reference:
      - reference/glossary.md
      - reference/terms.md
      - reference/dictionary.md
      - reference/policy.md
      - reference/files.md
      - reference/large-tables.md
      - reference/commands.md
      - reference/python.md
      - reference/compare.md
      - reference/results.md
      - reference/codes.md
      - reference/receipts.md
      - reference/valuation.md
      - reference/coordinator.md
      - reference/storage.md
      - reference/protocol.md
  - Evaluation:
      - evaluation/privacy.md
      - evaluation/prediction.md
      - evaluation/payouts.md
      - evaluation/integrity.md
      - evaluation/paper.md
      - evaluation/performance.md
      - evaluation/reliability.md
