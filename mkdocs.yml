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
      - guides/databases.md
      - guides/networks.md
      - guides/enclave.md
      - guides/privacy-officer.md
      - guides/console.md
      - guides/hospitals.md
      - guides/variety.md
      - guides/buying.md
      - guides/operator.md
      - guides/deploy.md
      - guides/recovery.md
      - guides/python.md
  - Explanation:
      - explanation/worked-example.md
      - explanation/method.md
      - explanation/valuation.md
      - explanation/private-variety.md
      - explanation/prediction.md
      - explanation/security.md
      - explanation/aggregate-release.md
      - privacy.md
      - explanation/integrity.md
      - architecture.md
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
      - reference/merging.md
      - reference/coordinator.md
      - reference/connections.md
      - reference/storage.md
      - reference/protocol.md
  - Evaluation:
      - evaluation/prediction.md
      - evaluation/payouts.md
      - evaluation/privacy.md
      - evaluation/integrity.md
      - evaluation/valuation.md
      - evaluation/removal.md
      - evaluation/paper.md
      - evaluation/performance.md
      - evaluation/reliability.md
