ema: "*.csv"
audio: "*.flac"
speakers: {s: .}
head_correction: done
phone_tier: phones
