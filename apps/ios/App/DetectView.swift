import EdgeAttn
import SwiftUI

@MainActor
struct DetectView: View {
    let workspace: Workspace
    let model: EdgeModel
    let shown: Workspace.Shown
    @State private var found: [Detection]?

    var body: some View {
        VStack(spacing: 8) {
            Image(decorative: shown.image, scale: 1).resizable().scaledToFit()
                .overlay { GeometryReader { boxes(scale: Double($0.size.width) / Double(shown.image.width)) } }
                .clipped()
                .frame(maxHeight: .infinity)
            if found?.isEmpty == true { Text("Nothing found.") }
            Legend(entries: counts)
        }
        .task(id: "\(shown.id) \(model.units)") {
            found = nil
            await workspace.perform {
                let all = try await model.detect(shown.photo)
                if !Task.isCancelled { found = all }
            }
        }
    }

    private var counts: [Legend.Entry] {
        Dictionary(grouping: found ?? [], by: \.index)
            .map { Legend.Entry(id: $0.key, text: "\($0.value[0].label) × \($0.value.count)") }
            .sorted { $0.id < $1.id }
    }

    private func boxes(scale: Double) -> some View {
        // The likeliest lies on top.
        ForEach(Array((found ?? []).reversed()), id: \.self) { item in
            let (ink, box) = (Color(classIndex: item.index), item.box)
            Rectangle().strokeBorder(ink, lineWidth: 2)
                .frame(width: CGFloat(box.width * scale), height: CGFloat(box.height * scale))
                .overlay(alignment: .topLeading) {
                    Text(verbatim: item.label + String(format: " %.0f%%", 100 * item.score))
                        .font(.caption2).foregroundColor(.black).fixedSize()
                        .padding(.horizontal, 3).background(ink)
                }
                .offset(x: CGFloat(box.left * scale), y: CGFloat(box.top * scale))
        }
    }
}
