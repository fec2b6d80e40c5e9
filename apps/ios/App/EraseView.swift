import EdgeAttn
import SwiftUI
import UniformTypeIdentifiers

/// Paint over what should go, and erase it.
@MainActor
struct EraseView: View {
    @ObservedObject var workspace: Workspace
    let model: EdgeModel
    let original: Workspace.Shown
    /// The latest results, oldest first. Each holds a whole photo, so few are kept.
    @State private var results: [Workspace.Shown] = []
    @State private var strokes: [Stroke] = []
    @State private var painting = false
    @State private var brush = 36.0

    private var current: Workspace.Shown { results.last ?? original }

    var body: some View {
        VStack(spacing: 12) {
            Image(decorative: current.image, scale: 1).resizable().scaledToFit()
                .overlay { GeometryReader { canvas(size: $0.size) } }
                .frame(maxHeight: .infinity)
            LabeledContent("Brush") { Slider(value: $brush, in: 8...96) }
            HStack {
                Button("Undo", action: undo).disabled(strokes.isEmpty && results.isEmpty)
                ShareLink(item: PngFile(photo: current.photo), preview: SharePreview("Photo"))
                    .disabled(results.isEmpty)
                Button("Erase") { Task { await erase() } }
                    .buttonStyle(.borderedProminent).disabled(strokes.isEmpty)
            }
        }
        .disabled(workspace.busy)
    }

    private func canvas(size: CGSize) -> some View {
        let scale = SIMD2(Double(size.width), Double(size.height))
        let drag = DragGesture(minimumDistance: 0)
            .onChanged { touch in
                if !painting || strokes.isEmpty { strokes.append(Stroke(points: [], width: brush / scale.x)) }
                painting = true
                strokes[strokes.count - 1].points.append(SIMD2(Double(touch.location.x), Double(touch.location.y)) / scale)
            }
            .onEnded { _ in painting = false }
        return Canvas { [strokes] context, _ in
            for stroke in strokes {
                let points = stroke.points.map { CGPoint(x: $0.x * scale.x, y: $0.y * scale.y) }
                var path = Path()
                // The first point comes twice, so that a tap leaves a dot.
                path.addLines(Array(points.prefix(1)) + points)
                let style = StrokeStyle(lineWidth: CGFloat(stroke.width * scale.x), lineCap: .round, lineJoin: .round)
                context.stroke(path, with: .color(.pink), style: style)
            }
        }
        .opacity(0.6)
        .contentShape(Rectangle())
        .gesture(drag)
    }

    private func undo() {
        if strokes.popLast() == nil { _ = results.popLast() }
    }

    private func erase() async {
        await workspace.perform {
            let photo = try await model.erase(current.photo, strokes: strokes)
            let result = Workspace.Shown(photo: photo, image: try await photo.cgImage())
            results = Array(results.suffix(2)) + [result]
            strokes = []
        }
    }
}

private struct PngFile: Transferable {
    let photo: Photo

    static var transferRepresentation: some TransferRepresentation {
        DataRepresentation(exportedContentType: .png) { (file: PngFile) in try await file.photo.pngData() }
    }
}
