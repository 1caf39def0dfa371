
sound = Read from file: "take.wav"
intensity = To Intensity: 100, 0.01, "yes"
selectObject: sound
pitch = To Pitch: 0.01, 75, 600
frames = Get number of frames
for frame to frames
    selectObject: pitch
    time = Get time from frame number: frame
    hertz = Get value in frame: frame, "Hertz"
    selectObject: intensity
    decibels = Get value at time: time, "cubic"
    appendInfoLine: time, " ", hertz, " ", decibels
endfor
