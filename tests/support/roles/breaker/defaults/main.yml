---
breaker_harm: "true"
breaker_mend: "true"
